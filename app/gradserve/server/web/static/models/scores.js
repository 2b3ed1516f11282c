// How well a model does, and how that was measured.

import { path } from "../common/api.js";
import { h, link, table } from "../common/dom.js";
import { count, number, percent } from "../common/format.js";
import { choiceName } from "../common/wording.js";

const tile = (name, value, ...remarks) =>
  h(
    "div",
    h("dt", name),
    h("dd.value", value),
    remarks.filter(Boolean).map((text) => h("dd", text)),
  );

// By the server's name: what to call it, and how to write it.
const MEASURES = {
  accuracy: ["Accuracy", percent],
  auc: ["AUC"],
  log_loss: ["Log loss"],
  brier: ["Brier score"],
  deviance: ["Deviance"],
  pinball_loss: ["Pinball loss"],
  mae: ["Mean absolute error"],
  rmse: ["RMSE"],
  r2: ["R²"],
};
const SUITED = {
  gaussian: ["rmse", "r2"],
  binomial: ["auc", "accuracy", "log_loss", "brier"],
  multinomial: ["accuracy", "log_loss", "brier"],
  huber: ["mae", "rmse"],
  quantile: ["pinball_loss"],
};

/** The measures that suit a model, the most telling first. */
const measuresOf = ({ family }) => SUITED[family] ?? ["deviance", "rmse"];

function figure(measure, value) {
  const [, format = number] = MEASURES[measure];
  return format(value);
}

/** Validation is in the target's own units, even where the fit was to its logarithm. */
function heldOut({ metrics, validation }, measure, prefix = "") {
  return validation?.[prefix + measure] ?? metrics?.[(prefix || "cv_") + measure];
}

/** One held-out figure, for a list. */
export function headline(model) {
  const [measure] = measuresOf(model);
  const value = heldOut(model, measure);
  return value == null ? "–" : `${MEASURES[measure][0]} ${figure(measure, value)}`;
}

export function scores(model) {
  const { penalty } = model;
  const tiles = [
    measuresOf(model).map((measure) => measureTile(model, measure)),
    descentTile(model.training),
    penalty && tile("Penalty", number(penalty.strength), `L1 share: ${number(penalty.l1_ratio)}`),
  ];
  return [
    h("dl.scores", tiles),
    h("p.hint", howValidated(model), model.previous && onNewRows(model)),
  ];
}

function measureTile(model, measure) {
  const [name] = MEASURES[measure];
  const scale = model.options.log.includes(model.target) ? ", in logs" : "";
  const own = figure(measure, model.metrics[measure]);
  const [unseen, baseline] = ["", "baseline_"].map((prefix) => heldOut(model, measure, prefix));
  if (unseen == null) return tile(name + scale, own, "On its own rows");
  return tile(
    `${name}, held out`,
    figure(measure, unseen),
    `On its own rows${scale}: ${own}`,
    baseline != null && `With no features: ${figure(measure, baseline)}`,
  );
}

function descentTile({ iterations, converged, optimizer, learning_rate, batch_size, excess_cost }) {
  const short = batch_size ? `Cost ${percent(excess_cost)} over the least` : "Stopped short";
  const how =
    optimizer === "newton"
      ? "Reweighted steps"
      : `${choiceName("optimizer", optimizer)}, at rate ${number(learning_rate, 3)}`;
  return tile("Iterations", number(iterations), converged ? "Converged" : short, how);
}

function howValidated({ validation, metrics }) {
  if (!validation) return metrics.cv_rmse == null && "It was not validated on held-out rows.";
  const { by, column, rows } = validation;
  const how = {
    rows: "held out at random, a fold at a time",
    time: `each predicted from earlier ones, in the order of ${column}`,
    group: `with all the rows of each ${column} held out together`,
  };
  return `Validated on ${count(rows, "row")}, ${how[by]}.`;
}

function onNewRows(model) {
  const { previous } = model;
  const [measure] = measuresOf(model).filter((own) => own in previous);
  const score = measure && `${MEASURES[measure][0]} ${figure(measure, previous[measure])}`;
  const earlier = link(path`#/models/${previous.model_id}`, "the model before it");
  return score && [` On the ${count(previous.rows, "new row")}, `, earlier, ` had ${score}.`];
}

/** A model's scores on other rows, beside what its validation led one to expect. */
export function evaluationScores(evaluation, model) {
  const { level, interval_coverage: coverage, confusion } = evaluation;
  const tiles = measuresOf(model).map((measure) => {
    const expected = heldOut(model, measure);
    const remark = expected != null && `Held out in training: ${figure(measure, expected)}`;
    return tile(MEASURES[measure][0], figure(measure, evaluation[measure]), remark);
  });
  const covered =
    coverage != null &&
    tile("Within the interval", percent(coverage), `It aims at ${percent(level)}`);
  return [h("dl.scores", tiles, covered), confusion && confusionTable(confusion)];
}

function confusionTable({ labels, counts }) {
  const rows = counts.map((own, place) => [labels[place], ...own.map((rows) => number(rows))]);
  return table("Confusion", ["Actual ↓, predicted →", ...labels.map((label) => `${label}#`)], rows);
}
