// Lists of models, versions and datasets, and what can be done to each.

import { call, path, pause, request, running } from "./api.js";
import { attempt, badge, button, card, h, heading, link, refresh, table } from "./dom.js";
import { datasetName, modelName, number, time } from "./format.js";

const PAGE = 50;

export function statusOf(job) {
  if (job.error?.code === "diverged") return badge("diverged", "failed");
  if (job.status === "ready" && job.training?.converged === false)
    return badge("not converged", "warning");
  return badge(job.status, running(job) ? "running" : job.status);
}

/** Cancel while it runs, and delete after. `kind` is "models" or "datasets". */
export function ending(kind, job, outcome, afterDelete = refresh) {
  const address = path`${kind}/${job.id}`;
  const [name, effect] =
    kind === "models"
      ? [modelName(job), "It will stop answering predictions."]
      : [datasetName(job), "Models trained on it keep predicting."];
  const cancel = () => request(`${address}/cancel`, { method: "POST" }).then(refresh);
  const remove = async () => {
    if (!confirm(`Delete ${name}? ${effect}`)) return;
    await request(address, { method: "DELETE" });
    afterDelete();
  };
  const control = running(job)
    ? button("Cancel", outcome, cancel)
    : button("Delete", outcome, remove, "danger");
  control.ariaLabel = `${control.textContent} ${name}`;
  return control;
}

export function modelTable(models, actions, marks) {
  const row = (model) => [
    link(path`#/models/${model.id}`, modelName(model)),
    h("div.marks", statusOf(model), marks?.(model)),
    h("span.name", model.target),
    number(model.features.length),
    number(model.metrics?.r2),
    number(model.metrics?.cv_rmse),
    time(model.created_at),
    ...(actions ? [h("div.actions", actions(model))] : []),
  ];
  const headings = ["Model", "Status", "Target", "Features#", "R²#", "Held-out RMSE#", "Created"];
  return table("Models", actions ? [...headings, "Actions#"] : headings, models.map(row));
}

/** One page of a list, which is drawn again when a job on it changes its status. */
async function listed(kind, query, filter, empty, outcome, draw) {
  const cursor = query.get("cursor");
  const load = () => call(kind, { query: { limit: PAGE, ...filter, ...(cursor && { cursor }) } });
  const page = await load();
  const states = ({ items }) => items.map((job) => job.id + job.status).join();
  attempt(outcome, async () => {
    if (!page.items.some(running)) return;
    do await pause(1000);
    while (states(await load()) === states(page));
    refresh();
  });
  const here = location.hash.split("?")[0];
  const pages = [
    cursor && link(here, "Newest"),
    page.next && link(`${here}?cursor=${page.next}`, "Older"),
  ];
  const nothing = h(
    "div.empty",
    h("p.muted", empty),
    h("a.primary", { href: "#/" }, "Start with a table"),
  );
  return card(
    null,
    outcome,
    page.items.length ? draw(page.items) : nothing,
    h("div.actions", pages),
  );
}

export async function modelsView(_, query) {
  const outcome = h("div");
  const actions = (model) => [
    model.name && h("a.plain", { href: path`#/names/${model.name}` }, "Versions"),
    ending("models", model, outcome),
  ];
  const draw = (models) => modelTable(models, actions);
  const list = await listed("models", query, {}, "There are no models yet.", outcome, draw);
  return [heading("Models"), list];
}

export async function versionsView(name, query) {
  const address = path`names/${name}`;
  const live = await call(address);
  const outcome = h("div");
  const pin = (version) => () => call(address, { method: "PUT", json: { version } }).then(refresh);
  function actions(model) {
    const isLive = model.id === live.model_id;
    const text = isLive ? "Pin" : model.version < live.version ? "Roll back" : "Make live";
    const control = button(text, outcome, pin(model.version));
    control.ariaLabel = `${text}: ${modelName(model)}`;
    return [
      model.status === "ready" && !(isLive && live.pinned) && control,
      ending("models", model, outcome),
    ];
  }
  const marks = (model) =>
    model.id === live.model_id && badge(live.pinned ? "live, pinned" : "live", "live");
  const draw = (models) => modelTable(models, actions, marks);
  const list = await listed("models", query, { name }, "There are no versions.", outcome, draw);
  const rule = live.pinned
    ? "It is pinned, so newer versions do not replace it."
    : "A newer version replaces it if that converges and needs no new feature.";
  const about = live.version
    ? `Version ${live.version} answers at /models/${name}/predict. ${rule}`
    : "No version is live, so the name answers no predictions.";
  return [
    heading(`Versions of ${name}`, null, about, live.pinned && button("Unpin", outcome, pin(null))),
    list,
  ];
}

export async function datasetsView(_, query) {
  const outcome = h("div");
  const row = (dataset) => [
    link(path`#/datasets/${dataset.id}`, h("span.name", datasetName(dataset))),
    statusOf(dataset),
    number(dataset.rows),
    number(dataset.columns.length),
    time(dataset.created_at),
    h("div.actions", ending("datasets", dataset, outcome)),
  ];
  const headings = ["Dataset", "Status", "Rows#", "Columns#", "Created", "Actions#"];
  const draw = (datasets) => table("Datasets", headings, datasets.map(row));
  const list = await listed("datasets", query, {}, "There are no datasets yet.", outcome, draw);
  return [heading("Datasets"), list];
}
