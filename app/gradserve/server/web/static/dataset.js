// A dataset's columns as they were understood, and the form that trains on it.

import { call, curl, path, running } from "./api.js";
import {
  attempt,
  badge,
  card,
  command,
  field,
  fill,
  fold,
  go,
  h,
  handler,
  heading,
  input,
  notes,
  problem,
  refresh,
  select,
  submit,
  table,
} from "./dom.js";
import { cell, count, datasetName, modelName, number, span, time } from "./format.js";
import { ending, statusOf } from "./lists.js";
import { advancedOptions, roleOf, withRoles } from "./options.js";

export async function datasetView(id, query) {
  const address = path`datasets/${id}`;
  const dataset = await call(address);
  const outcome = h("div");
  const actions = ending("datasets", dataset, outcome, () => go("#/datasets"));
  if (dataset.status !== "ready") {
    if (running(dataset))
      attempt(outcome, () => call(address, { query: { wait: 2 } }).then(refresh));
    const state = running(dataset) && card("Importing", h("progress", { value: dataset.progress }));
    const title = heading(datasetName(dataset), statusOf(dataset), null, actions);
    return [title, outcome, dataset.error && problem(dataset.error.detail), state];
  }
  const [{ rows }, earlier] = await Promise.all([
    call(`${address}/rows`, { query: { limit: 8 } }),
    query.has("from") && call(path`models/${query.get("from")}`),
  ]);
  const about = [
    count(dataset.rows, "row"),
    count(dataset.columns.length, "column"),
    time(dataset.created_at),
  ];
  return [
    heading(datasetName(dataset), null, about.join(" · "), actions),
    outcome,
    notes(dataset.notes),
    trainingForm(dataset, earlier),
    card("First rows", preview(dataset.columns, rows)),
  ];
}

function trainingForm({ id, columns }, earlier) {
  const given = earlier ? earlier.options : {};
  const numbers = columns.filter((column) => column.type === "number" && !column.problem);
  const target = select(
    numbers.map(({ name }) => [name, name]),
    given.target ?? numbers.at(-1)?.name,
  );
  const name = input({ value: given.name ?? "", placeholder: "Optional" });
  const roles = new Map(columns.map((column) => [column.name, roleOf(column, given)]));
  const places = new Map(columns.map((column) => [column.name, h("div")]));
  const advanced = advancedOptions(given);
  const [outcome, line] = [h("div"), h("div")];

  const basics = () => ({
    target: target.value,
    ...(name.value.trim() && { name: name.value.trim() }),
    ...withRoles(roles, target.value),
  });
  const json = () => ({ dataset_id: id, ...advanced.addTo(basics()) });
  if (earlier) advanced.keepRest(basics());

  function showRoles() {
    for (const [column, place] of places) {
      const content = column === target.value ? badge("target", "live") : roles.get(column);
      if (place.firstChild !== content) fill(place, content);
    }
  }
  const showLine = () =>
    attempt(line, () => fill(line, command(curl("train", { query: { wait: 60 }, json: json() }))));
  target.onchange = showRoles;
  showRoles();
  showLine();

  const onsubmit = handler(outcome, async () => {
    const model = await call("train", { json: json(), query: { wait: 0.3 } });
    go(path`#/models/${model.id}`);
  });
  const row = (column) => [
    h("span.name", column.name),
    column.type,
    range(column),
    number(column.missing),
    places.get(column.name),
  ];
  const controls = [
    h(
      "div.fields.lead",
      field("Column to predict", target),
      field("Model name", name),
      submit("Train"),
    ),
    h("p.hint", "Models that share a name become its versions."),
    outcome,
    advanced.element,
    fold("The same with curl", line),
  ];
  return h(
    "form.stack",
    { onsubmit, oninput: showLine },
    card(
      earlier ? `Train again, from the options of ${modelName(earlier)}` : "Train a model",
      numbers.length
        ? controls
        : problem(
            "No column holds numbers, so there is nothing to predict. Send the file again with reading options.",
          ),
    ),
    card(
      "Columns",
      table("Columns", ["Column", "Type", "Values", "Blanks#", "Use"], columns.map(row)),
    ),
  );
}

function range(column) {
  if (column.problem) return h("span.trouble", column.problem);
  if (!column.levels) return span(column) || "–";
  const shown = column.levels.slice(0, 4).map((level) => level.value);
  const more = column.distinct - shown.length;
  return h("span.name", shown.join(", "), more > 0 && h("span.muted", ` and ${number(more)} more`));
}

function preview(columns, rows) {
  const shown = columns.slice(0, 50);
  // The space keeps a name that ends in "#" from marking its column as numbers.
  const headings = shown.map(({ name, type }) => name + (type === "number" ? "#" : " "));
  const cells = rows.map((row) => shown.map(({ name }) => cell(row[name])));
  return [
    table("First rows", headings, cells),
    columns.length > shown.length && h("p.hint", `The first ${shown.length} columns.`),
  ];
}
