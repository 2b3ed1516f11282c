// A ready model's equation and coefficients.

import { h, table } from "../common/dom.js";
import { count, interval, number } from "../common/format.js";

const ALL_DIGITS = 17; // the server has rounded as far as is safe
const LONG_TABLE = 12;
const MOST_CLASSES = 4;

/** `sums` has one for each class of a multinomial model, and otherwise one. */
export function equation(model, { sums }, features) {
  const { exposure, offset } = model.options;
  const added = exposure != null ? `log(${exposure})` : offset;
  const line = (sum) =>
    h(
      "p.equation",
      h("var", leftSide(model, sum.label)),
      " = ",
      summands(sum),
      added != null && h("span.term", " + ", h("var", added)),
    );
  const dates = features.filter(({ type }) => type === "date").map(({ name }) => name);
  const hints = [
    model.family === "binomial" && "The probability is 1 / (1 + exp(−log odds)). ",
    model.classes && "Each label's probability is in proportion to exp(score). ",
    model.shrunk && "An effect is a curve or a table of levels: the exports spell it out. ",
    model.options.non_negative && "A prediction below zero becomes zero. ",
    sums.length > MOST_CLASSES && `Coefficients has all ${sums.length} labels. `,
    dates.length > 0 && `A date (${dates.join(", ")}) counts in days since 1970-01-01.`,
  ];
  return [sums.slice(0, MOST_CLASSES).map(line), hint(hints)];
}

const hint = (sentences) => sentences.some(Boolean) && h("p.hint", sentences);

function leftSide({ family, target, positive, options }, label) {
  const name = options.log.includes(target) ? `log(${target})` : target;
  const sides = {
    gaussian: name,
    huber: name,
    quantile: `${options.quantile ?? 0.5} quantile of ${name}`,
    binomial: `log odds(${target}=${positive})`,
    multinomial: `score(${label})`,
  };
  return sides[family] ?? `log(mean ${target})`;
}

function summands({ intercept, terms, more }) {
  const shown = intercept || !terms.length ? [{ coefficient: intercept }, ...terms] : terms;
  const parts = shown.map(({ term, coefficient }, place) => {
    const sign = coefficient < 0 ? (place ? "− " : "−") : place ? "+ " : "";
    if (coefficient == null) return [h("span.term", sign, h("var", `effect(${term})`)), " "];
    const factor = term != null && [" × ", h("var", term)];
    return [h("span.term", sign, number(Math.abs(coefficient), ALL_DIGITS), factor), " "];
  });
  return [parts, more > 0 && h("span.term.muted", `+ ${count(more, "lesser term")}`)];
}

const ERRORS = {
  classical: "classical",
  hc3: "robust (HC3)",
  cluster: "clustered",
  hac: "Newey–West",
};

const RATIOS = { odds_ratio: "Odds ratio#", rate_ratio: "Rate ratio#" };

export function coefficientTable({ terms, level, standard_errors, why }) {
  const ratio = Object.keys(RATIOS).find((name) => terms.some((term) => name in term));
  const cells = (term) => [
    h("span.name", term.label != null && `${term.label}: `, term.term),
    term.estimate == null ? h("span.muted", "left out") : number(term.estimate, 6),
    ...(ratio ? [number(term[ratio])] : []),
    number(term.std_error),
    term.lower == null ? "–" : interval(term.lower, term.upper),
    term.p != null && term.p < 0.001 ? "< 0.001" : number(term.p, 2),
    number(term.standardized, 3),
    number(term.vif, 3),
  ];
  const headings = [
    "Term",
    "Estimate#",
    ...(ratio ? [RATIOS[ratio]] : []),
    "Standard error#",
    `${100 * level}% limits#`,
    "p#",
    "Standardised#",
    "VIF#",
  ];
  const hints = [
    terms.length > LONG_TABLE && `${count(terms.length, "term")} in all. `,
    why && `Standard errors are ${ERRORS[standard_errors] ?? standard_errors}, because ${why}.`,
  ];
  return [table("Coefficients", headings, terms.map(cells)), hint(hints)];
}
