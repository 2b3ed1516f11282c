// A ready model's equation and coefficients.

import { h, table } from "../shared/dom.js";
import { count, interval, number } from "../shared/format.js";

const ALL_DIGITS = 17; // the server has rounded as far as is safe
const LONG_TABLE = 12;

export function equation({ target, options }, { intercept, terms, more }, features) {
  const shown = [...(intercept ? [{ coefficient: intercept }] : []), ...terms];
  const parts = shown.map(({ term, coefficient }, place) => {
    const sign = coefficient < 0 ? (place ? "− " : "−") : place ? "+ " : "";
    const factor = term != null && [" × ", h("var", term)];
    return [h("span.term", sign, number(Math.abs(coefficient), ALL_DIGITS), factor), " "];
  });
  const dates = features.filter(({ type }) => type === "date").map(({ name }) => name);
  return [
    h(
      "p.equation",
      h("var", options.log.includes(target) ? `log(${target})` : target),
      " = ",
      parts.length ? parts : "0",
      more > 0 && h("span.term.muted", `+ ${count(more, "lesser term")}`),
    ),
    dates.length > 0 &&
      h("p.hint", `A date (${dates.join(", ")}) counts in days since 1970-01-01.`),
  ];
}

const ERRORS = {
  classical: "classical",
  hc3: "robust (HC3)",
  cluster: "clustered",
  hac: "Newey–West",
};

export function coefficientTable({ terms, level, standard_errors, why }) {
  const cells = (term) => [
    h("span.name", term.term),
    term.estimate == null ? h("span.muted", "left out") : number(term.estimate, 6),
    number(term.std_error),
    term.lower == null ? "–" : interval(term.lower, term.upper),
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
  const hints = [
    terms.length > LONG_TABLE && `${count(terms.length, "term")} in all. `,
    why && `Standard errors are ${ERRORS[standard_errors] ?? standard_errors}, because ${why}.`,
  ];
  return [
    table("Coefficients", headings, terms.map(cells)),
    hints.some(Boolean) && h("p.hint", hints),
  ];
}
