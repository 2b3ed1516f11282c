// A dataset as it was understood, around the form that trains on it.

import { call, path, running, unlessGone } from "../common/api.js";
import { card, fill, h, heading, row, table } from "../common/dom.js";
import { attempt, notes, outlet, problem } from "../common/feedback.js";
import { cell, count, datasetName, modelName, time } from "../common/format.js";
import { ending, statusOf } from "../common/jobs.js";
import { goInstead, recall, refresh, remember } from "../common/navigation.js";
import { trainingForm } from "../training/form.js";
import { appender, dropCard, rereader, successors } from "./uploads.js";

const PREVIEW_COLUMNS = 50;

export async function datasetView(id, query) {
  if (successors.has(id)) return goInstead(location.hash.replace(id, successors.get(id)), recall());
  const address = path`datasets/${id}`;
  const earlier =
    query.has("from") && (await call(path`models/${query.get("from")}`).catch(unlessGone));
  const dataset = await (earlier ? call(address).catch(unlessGone) : call(address));
  if (!dataset) {
    const about = `Send a table, and the form will have the options of ${modelName(earlier)}.`;
    return [heading("Its dataset has been deleted", null, about), dropCard()];
  }
  const outcome = outlet();
  const actions = ending("datasets", dataset, outcome, () => goInstead("#/datasets"));
  if (dataset.status !== "ready") {
    if (running(dataset))
      attempt(outcome, () => call(address, { query: { wait: 2 } }).then(refresh));
    const state = running(dataset) && card("Importing", h("progress", { value: dataset.progress }));
    const title = heading(datasetName(dataset), statusOf(dataset), null, actions);
    return [title, outcome, dataset.error && problem(dataset.error), state];
  }
  const files = rereader(dataset);
  const form = await trainingForm(dataset, earlier, { read: files.ask });
  const { remedy, note } = recall(); // chosen on a model's page
  if (remedy) setTimeout(() => form.offers[remedy.action](remedy, note));
  remember({ remedy: null });
  const about = [
    count(dataset.rows, "row"),
    count(dataset.columns.length, "column"),
    time(dataset.created_at),
  ];
  const told = dataset.notes.filter(({ code }) => code !== "unreadable_column"); // the form does
  return [
    heading(datasetName(dataset), null, about.join(" · "), actions),
    outcome,
    notes(told, form.offers),
    form.element,
    card("First rows", preview(dataset), files.options, files.outcome),
    appendCard(dataset),
  ];
}

function appendCard(dataset) {
  const { choose, outcome, options } = appender(dataset);
  const about = h(
    "p.muted",
    "A file with the same columns makes a longer dataset. This one stays as it is.",
  );
  return card("Add rows", about, row(choose("Choose a file to add")), outcome, options);
}

function preview({ id, columns }) {
  const [place, shown] = [outlet(), columns.slice(0, PREVIEW_COLUMNS)];
  // The space keeps a name that ends in "#" from marking its column as numbers.
  const headings = shown.map(({ name, type }) => name + (type === "number" ? "#" : " "));
  attempt(place, async () => {
    const { rows } = await call(path`datasets/${id}/rows`, { query: { limit: 8 } });
    const cells = rows.map((own) => shown.map(({ name }) => cell(own[name])));
    fill(
      place,
      table("First rows", headings, cells),
      columns.length > shown.length && h("p.hint", `The first ${shown.length} columns.`),
    );
  });
  return place;
}
