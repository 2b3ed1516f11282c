// A ready model's figures, as the server gave them.

import { h, table } from "./dom.js";
import { count, number } from "./format.js";

const EQUATION_TERMS = 12;

export function equation({ target, options }, summary) {
  const [intercept, ...rest] = summary.terms;
  const slopes = rest.filter((term) => term.estimate);
  const shown = [...(options.fit_intercept ? [intercept] : []), ...slopes.slice(0, EQUATION_TERMS)];
  const parts = shown.map((term, place) => {
    const sign = term.estimate < 0 ? (place ? "− " : "−") : place ? "+ " : "";
    const factor = term !== intercept && [" × ", h("var", term.term)];
    return [h("span.term", sign, number(Math.abs(term.estimate), 5), factor), " "];
  });
  const more = slopes.length - EQUATION_TERMS;
  return h(
    "p.equation",
    h("var", options.log.includes(target) ? `log(${target})` : target),
    " = ",
    parts.length ? parts : "0",
    more > 0 && h("span.term.muted", `+ ${count(more, "more term")}`),
  );
}

export function scores({ metrics, training, penalty }) {
  const tile = (name, value, meaning) =>
    h("div", h("dt", name), h("dd.value", value), h("dd", meaning));
  const heldOut =
    metrics.cv_rmse == null
      ? "Not cross-validated"
      : `Guessing the mean: ${number(metrics.baseline_rmse)}`;
  const ending = training.converged ? "Converged" : "Stopped short";
  return h(
    "dl.scores",
    tile(
      "R²",
      number(metrics.r2),
      metrics.cv_r2 == null
        ? "Share of variation explained"
        : `On held-out rows: ${number(metrics.cv_r2)}`,
    ),
    tile("RMSE", number(metrics.rmse), "Typical error on its own rows"),
    tile("Held-out RMSE", number(metrics.cv_rmse), heldOut),
    tile(
      "Iterations",
      number(training.iterations),
      `${ending}, at rate ${number(training.learning_rate, 3)}`,
    ),
    penalty && tile("Penalty", number(penalty.strength), `L1 share: ${number(penalty.l1_ratio)}`),
  );
}

export function coefficientTable({ terms, level }) {
  const row = (term) => [
    h("span.name", term.term),
    term.estimate == null ? h("span.muted", "left out") : number(term.estimate, 6),
    number(term.std_error),
    term.lower == null ? "–" : `${number(term.lower)} to ${number(term.upper)}`,
    term.p != null && term.p < 0.001 ? "< 0.001" : number(term.p, 2),
    number(term.standardized, 3),
    number(term.vif, 3),
  ];
  const headings = [
    "Term",
    "Estimate#",
    "Standard error#",
    `${100 * level}% limits#`,
    "p#",
    "Standardised#",
    "VIF#",
  ];
  return [
    table("Coefficients", headings, terms.map(row)),
    terms.length > EQUATION_TERMS && h("p.hint", `${count(terms.length, "term")} in all.`),
  ];
}
