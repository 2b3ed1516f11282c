// The first page: send a table.

import { modelTable, watched } from "../lists.js";
import { card, fill, h, link } from "../common/dom.js";
import { dropCard } from "./uploads.js";

export async function startView() {
  const recent = h("div");
  function show({ items }) {
    if (!items.length) return;
    fill(recent, card("Recent models", modelTable(items), h("p", link("#/models", "All models"))));
  }
  show(await watched("models", { limit: 5 }, recent, show));
  document.title = "gradserve";
  const introduction = h(
    "div.hero",
    h("h1", "From a table to a served model"),
    h(
      "p.muted",
      "Pick the column to predict. gradserve fits a regression by gradient descent, shows how well it does, and serves its predictions.",
    ),
  );
  return [introduction, dropCard("houses.csv"), recent];
}
