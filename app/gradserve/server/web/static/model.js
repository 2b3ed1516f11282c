// A model: its job while that runs, and then everything that can be read from it.

import { call, events, path, pause, request, running } from "./api.js";
import { descentCards } from "./descent.js";
import {
  attempt,
  badge,
  button,
  card,
  go,
  h,
  heading,
  link,
  notes,
  problem,
  refresh,
  save,
} from "./dom.js";
import { count, modelName, number, time } from "./format.js";
import { ending, statusOf } from "./lists.js";
import { plot } from "./plot.js";
import { predictCard, scoreCard } from "./predict.js";
import { coefficientTable, equation, scores } from "./results.js";

const REDRAW_MILLISECONDS = 700;

export async function modelView(id, query) {
  const model = await call(path`models/${id}`);
  const [outcome, address] = [h("div"), path`models/${model.id}`];
  const live = model.name && (await call(path`names/${model.name}`));
  let body;
  if (running(model)) body = progressCard(model, outcome);
  else if (model.status === "ready") {
    const [summary, { features }] = await Promise.all([
      call(`${address}/summary`),
      call(`${address}/features`),
    ]);
    body = readyCards(model, summary, features, query);
  } else {
    body = [
      model.error && problem(model.error.detail),
      notes(model.notes),
      descentCards(model, query),
    ];
  }
  const marks = [statusOf(model), live?.model_id === model.id && badge("live")];
  const about = [
    `Predicts ${model.target} from ${count(model.features.length, "feature")}`,
    model.metrics && ` · ${count(model.metrics.rows, "row")}`,
    ` · ${time(model.created_at)} · `,
    link(path`#/datasets/${model.dataset_id}`, "Dataset"),
  ];
  const actions = [
    !running(model) &&
      h(
        "a.plain",
        { href: path`#/datasets/${model.dataset_id}?from=${model.id}` },
        "Change options",
      ),
    model.name && h("a.plain", { href: path`#/names/${model.name}` }, "Versions"),
    ending("models", model, outcome, () => go("#/models")),
  ];
  return [heading(modelName(model), marks, about, actions), outcome, body];
}

function progressCard(model, outcome) {
  const bar = h("progress", { value: model.progress, ariaLabel: "Progress" });
  const state = h("p.figures");
  const costs = plot(model, "cost", "The cost by iteration, as descent goes on.");
  let [last, drawnAt] = [null, 0];

  function take({ name, data }) {
    if (name === "cost") last = data;
    if (name === "progress") bar.value = data.progress;
    if (name === "progress" && !last) {
      state.textContent = data.status === "queued" ? "Waiting for a worker…" : "Reading the rows…";
    }
  }

  attempt(outcome, async () => {
    for await (const batch of events(path`models/${model.id}/events`)) {
      const changed = batch.find(
        ({ name, data }) => name === "progress" && data.status !== model.status,
      );
      if (changed) return refresh();
      batch.forEach(take);
      if (!batch.some(({ name }) => name === "cost")) continue;
      state.textContent = `Iteration ${number(last.iteration)} · cost ${number(last.cost, 8)}`;
      if (performance.now() - drawnAt < REDRAW_MILLISECONDS) continue;
      drawnAt = performance.now();
      costs.redraw();
    }
    await pause(1000); // the server is stopping, or the model is gone
    refresh();
  });
  return card(model.status === "queued" ? "In the queue" : "Training", state, bar, costs.element);
}

function readyCards(model, summary, features, query) {
  const figure = (title, kind, description) => card(title, plot(model, kind, description).element);
  const explained = summary.notes.filter((note) => note.code === "no_inference");
  return [
    card(null, equation(model, summary), scores(model), notes(model.notes)),
    h(
      "div.pair",
      predictCard(model, features),
      figure(
        "Fit",
        "fit",
        "The closer the rows lie to the line, the better the fit.",
      ),
    ),
    descentCards(model, query, summary),
    card("Coefficients", coefficientTable(summary), notes(explained)),
    h(
      "div.pair",
      figure(
        "What matters most",
        "coefficients",
        "How many standard deviations the target moves for one of each term.",
      ),
      figure(
        "Residuals",
        "residuals",
        "An even band is good. A curve or a funnel is a pattern that the model misses.",
      ),
    ),
    h("div.pair", scoreCard(model), exportCard(model)),
  ];
}

function exportCard(model) {
  const outcome = h("div");
  const download = (text, ending, query) =>
    button(text, outcome, async () => {
      const response = await request(path`models/${model.id}/export`, { query });
      save(await response.blob(), `${model.name ?? model.id}.${ending}`);
    });
  return card(
    "Take it elsewhere",
    h("p.muted", "The whole model, with its handling of blanks, categories and dates."),
    h(
      "div.actions",
      download("JSON", "json", { format: "json" }),
      download("SQL for Postgres", "sql", { format: "sql" }),
      download("SQL for SQLite", "sql", { format: "sql", dialect: "sqlite" }),
    ),
    outcome,
  );
}
