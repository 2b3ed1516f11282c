// Lists of models, versions and datasets, and what can be done to each.

import { headline } from "./models/scores.js";
import { call, path, pause, running, unlessGone } from "./common/api.js";
import { badge, card, h, heading, link, row, table } from "./common/dom.js";
import { attempt, button, outlet } from "./common/feedback.js";
import { datasetName, modelName, number, sentence, time } from "./common/format.js";
import { ending, pin, statusOf } from "./common/jobs.js";
import { goInstead, refresh } from "./common/navigation.js";

const PAGE = 50;

/** A page of a list. While a job on it runs, `changed` hears of each new status. */
export async function watched(kind, query, outcome, changed) {
  const load = () => call(kind, { query });
  const states = ({ items }) => items.map((job) => job.id + job.status).join();
  const first = await load();
  attempt(outcome, async () => {
    for (let page = first; page.items.some(running);) {
      await pause(1000);
      const before = states(page);
      if (states((page = await load())) !== before) changed(page);
    }
  });
  return first;
}

const liveMark = (model) => model.live && badge("live");

export function modelTable(models, actions, marks = liveMark) {
  const cells = (model) => [
    link(path`#/models/${model.id}`, modelName(model)),
    h("div.marks", statusOf(model), marks(model)),
    h("span.name", model.target),
    number(model.features.length),
    headline(model),
    time(model.created_at),
    ...(actions ? [row(actions(model))] : []),
  ];
  const headings = ["Model", "Status", "Target", "Features#", "Held-out score#", "Created"];
  return table("Models", actions ? [...headings, "Actions#"] : headings, models.map(cells));
}

async function listed(kind, query, filter, empty, outcome, draw) {
  const [cursor, here] = [query.get("cursor"), location.hash.split("?")[0]];
  const asked = { limit: PAGE, ...filter, ...(cursor && { cursor }) };
  const page = await watched(kind, asked, outcome, refresh);
  if (cursor && !page.items.length) return goInstead(here);
  const nothing = h(
    "div.empty",
    h("p.muted", empty),
    h("a.primary", { href: "#/" }, "Start with a table"),
  );
  return card(
    null,
    outcome,
    page.items.length ? draw(page.items) : nothing,
    row(cursor && link(here, "Newest"), page.next && link(`${here}?cursor=${page.next}`, "Older")),
  );
}

export async function modelsView(_, query) {
  const outcome = outlet();
  const actions = (model) => [
    model.name && h("a.plain", { href: path`#/names/${model.name}` }, "Versions"),
    ending("models", model, outcome),
  ];
  const draw = (models) => modelTable(models, actions);
  const list = await listed("models", query, {}, "There are no models yet.", outcome, draw);
  return [heading("Models"), list];
}

export async function versionsView(name, query) {
  const live = (await call(path`names/${name}`).catch(unlessGone)) ?? {};
  const outcome = outlet();
  function actions(model) {
    const text = model.live ? "Pin" : model.version < live.version ? "Roll back" : "Make live";
    const control = button(text, outcome, () => pin(name, model.version));
    control.ariaLabel = `${text}: ${modelName(model)}`;
    return [
      model.status === "ready" && !(model.live && live.pinned) && control,
      ending("models", model, outcome),
    ];
  }
  const marks = (model) => [
    model.live && badge(live.pinned ? "live, pinned" : "live", "live"),
    model.why_not_live && h("small", sentence(`not live: ${model.why_not_live}`)),
  ];
  const draw = (models) => modelTable(models, actions, marks);
  const list = await listed("models", query, { name }, "There are no versions.", outcome, draw);
  const rule = live.pinned
    ? "It is pinned, so newer versions do not replace it."
    : "A newer version replaces it, unless that is found unfit.";
  const about = live.version
    ? `Version ${live.version} answers at /models/${name}/predict. ${rule}`
    : "No version is live, so the name answers no predictions.";
  const unpin = live.pinned && button("Unpin", outcome, () => pin(name, null));
  return [heading(`Versions of ${name}`, null, about, unpin), list];
}

export async function datasetsView(_, query) {
  const outcome = outlet();
  const cells = (dataset) => [
    link(path`#/datasets/${dataset.id}`, h("span.name", datasetName(dataset))),
    statusOf(dataset),
    number(dataset.rows),
    number(dataset.columns.length),
    time(dataset.created_at),
    row(ending("datasets", dataset, outcome)),
  ];
  const headings = ["Dataset", "Status", "Rows#", "Columns#", "Created", "Actions#"];
  const draw = (datasets) => table("Datasets", headings, datasets.map(cells));
  const list = await listed("datasets", query, {}, "There are no datasets yet.", outcome, draw);
  return [heading("Datasets"), list];
}
