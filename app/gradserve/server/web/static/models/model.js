// A model: its job while that runs, and then everything that can be read from it.

import { call, events, path, pause, running } from "../common/api.js";
import { badge, card, h, heading, link } from "../common/dom.js";
import { attempt, notes, outlet, problem } from "../common/feedback.js";
import { count, modelName, number, time } from "../common/format.js";
import { ending, pin, statusOf } from "../common/jobs.js";
import { go, goInstead, refresh } from "../common/navigation.js";
import { descentCards } from "./descent.js";
import { effectsCard, searchCard } from "./effects.js";
import { exportCard, scoreCard } from "./files.js";
import { newRowsCard } from "./fresh.js";
import { plot } from "./plot.js";
import { predictCard, predictsLabels } from "./predict.js";
import { coefficientTable, equation } from "./results.js";
import { scores } from "./scores.js";

const REDRAW_MILLISECONDS = 700;
const FIGURES = {
  fit: ["Fit", "The closer the rows lie to the line, the better the fit."],
  residuals: [
    "Residuals",
    "An even band is good. A curve or a funnel is a pattern that the model misses.",
  ],
  roc: ["ROC curve", "The nearer the top left corner, the better it tells the labels apart."],
  calibration: ["Calibration", "On the line, a label comes true as often as the model says."],
  coefficients: [
    "What matters most",
    "How far one standard deviation of each term moves the prediction.",
  ],
};

export async function modelView(id, query) {
  const model = await call(path`models/${id}`);
  const outcome = outlet();
  const form = path`#/datasets/${model.dataset_id}?from=${model.id}`;
  const inForm = (remedy, { columns }) => go(form, { remedy, note: { columns } });
  const offers = {
    read: inForm,
    train: inForm,
    keep: inForm,
    pin: () => pin(model.name, model.version),
  };
  let body;
  if (running(model)) body = progressCard(model, outcome);
  else if (model.status === "ready") body = await readyCards(model, query, offers);
  else {
    body = [
      model.error && problem(model.error, offers),
      notes(model.notes, offers),
      descentCards(model, query),
    ];
  }
  const marks = [
    statusOf(model),
    model.live && badge("live"),
    model.why_not_live && badge("not live", "cancelled"),
  ];
  const about = [
    `Predicts ${model.target} from ${count(model.features.length, "feature")}`,
    model.metrics && ` · ${count(model.metrics.rows, "row")}`,
    ` · ${time(model.created_at)} · `,
    link(path`#/datasets/${model.dataset_id}`, "Dataset"),
    model.why_not_live &&
      !model.notes.some(({ code }) => code === "not_live") &&
      ` · Not live: ${model.why_not_live}`,
  ];
  const actions = [
    !running(model) && h("a.plain", { href: form }, "Change options"),
    model.name && h("a.plain", { href: path`#/names/${model.name}` }, "Versions"),
    ending("models", model, outcome, () => goInstead("#/models")),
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

async function readyCards(model, query, offers) {
  const read = (part) => call(path`models/${model.id}/${part}`);
  const [summary, formula, { features }] = await Promise.all(
    ["summary", "equation", "features"].map(read),
  );
  const figure = (kind) => card(FIGURES[kind][0], plot(model, kind, FIGURES[kind][1]).element);
  const [first, second] = predictsLabels(model) ? ["roc", "calibration"] : ["fit", "residuals"];
  const explained = summary.notes.filter((note) => note.code === "no_inference");
  const { element: asking, predict } = predictCard(model, features);
  return [
    card(
      null,
      equation(model, formula, features),
      scores(model),
      notes(model.notes, { ...offers, predict }),
    ),
    h("div.pair", asking, figure(first)),
    searchCard(model),
    effectsCard(model),
    descentCards(model, query, summary),
    card("Coefficients", coefficientTable(summary), notes(explained)),
    h("div.pair", figure("coefficients"), figure(second)),
    newRowsCard(model),
    h("div.pair", scoreCard(model), exportCard(model)),
  ];
}
