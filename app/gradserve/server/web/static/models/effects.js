// What each feature does to the prediction, and what a search for terms chose.

import { card, fill, h, row, table } from "../common/dom.js";
import { count, percent } from "../common/format.js";
import { plot } from "./plot.js";

const AT_A_TIME = 6;
const KINDS = {
  curve: "A smooth curve",
  pair: "An interaction",
  knots: "A finer curve",
  pooled: "Pooled levels",
  date_part: "A part of the date",
  no_trend: "No trend",
  blank_mark: "A term for blanks",
  scale: "The target's scale",
  non_negative: "Never below zero",
};

/** A straight line's effect is plain from the equation, so then the plots wait to be asked for. */
export function effectsCard(model) {
  const parts = new Map(Object.entries(model.options.date_parts));
  const withParts = (name) => [name, ...(parts.get(name) ?? []).map((part) => `${part}(${name})`)];
  const features = model.features.flatMap(withParts);
  if (!features.length) return null;
  const [gallery, more] = [h("div.gallery"), row()];
  const effect = (feature) => plot(model, "effect", feature, { feature }).element;

  function show(amount) {
    const first = gallery.children.length;
    gallery.append(...features.slice(first, first + amount).map(effect));
    const rest = Math.min(features.length - gallery.children.length, AT_A_TIME);
    const text = gallery.children.length ? `Draw ${rest} more` : "Draw the effects";
    fill(more, rest > 0 && h("button.plain", { type: "button", onclick: () => show(rest) }, text));
  }

  show(model.search || model.shrunk ? AT_A_TIME : 0);
  const about = "The prediction as one feature varies and the others stay at their average.";
  return card("Each feature's effect", h("p.muted", about), gallery, more);
}

export function searchCard({ search }) {
  if (!search) return null;
  const cells = ({ kind, name, gain }) => [
    h("span.name", name),
    KINDS[kind] ?? kind,
    percent(gain),
  ];
  const found = search.choices.length
    ? table("Choices", ["For", "It chose", "Error fell by#"], search.choices.map(cells))
    : h("p", "No curve or interaction did better than the plain model.");
  const about = `Each was judged on held-out rows, in a search on ${count(search.rows, "row")}.`;
  return card("What the search found", found, h("p.hint", about));
}
