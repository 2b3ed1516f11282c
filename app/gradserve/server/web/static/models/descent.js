// How descent went.

import { card, field, h, select } from "../common/dom.js";
import { compareCard } from "./compare.js";
import { plot } from "./plot.js";

export function descentCards(model, query, summary) {
  const costs = plot(model, "cost", "The cost as descent went on. It should fall, then level off.");
  const first = card("Cost", costs.element);
  const hasSurface = summary && !model.classes;
  return [
    hasSurface ? h("div.pair", first, surfaceCard(model, summary)) : first,
    model.training && compareCard(model, query.get("compare"), costs),
  ];
}

function surfaceCard(model, summary) {
  const description = "Lines of equal cost, and the steps that descent took to the bottom.";
  const surface = plot(model, "surface", description);
  const fitted = summary.terms
    .slice(model.options.fit_intercept ? 0 : 1)
    .filter((term) => term.estimate != null);
  const choices = [["", "Auto"], ...fitted.map(({ term }) => [term, term])];
  const axis = (name, text) => {
    const control = select(choices);
    control.onchange = () => surface.redraw({ [name]: control.value });
    return field(text, control);
  };
  const axes = fitted.length > 2 && h("div.axes", axis("x", "Across"), axis("y", "Up"));
  return card(null, h("div.heading", h("h2", "Path of descent"), axes), surface.element);
}
