// How well a model does, and how that was measured.

import { h } from "../shared/dom.js";
import { count, number, percent } from "../shared/format.js";

const tile = (name, value, meaning) =>
  h("div", h("dt", name), h("dd.value", value), h("dd", meaning));

/** One held-out figure, for a list. */
export const headline = ({ validation }) => (validation ? `RMSE ${number(validation.rmse)}` : "–");

export function scores(model) {
  const { metrics, validation, training, penalty, options, target } = model;
  const ending = training.converged ? "Converged" : "Stopped short";
  const scale = options.log.includes(target) ? ", in logs" : "";
  const tiles = [
    tile(
      `R²${scale}`,
      number(metrics.r2),
      metrics.cv_r2 == null
        ? "Share of variation explained"
        : `On held-out rows: ${number(metrics.cv_r2)}`,
    ),
    tile(`RMSE${scale}`, number(metrics.rmse), "Typical error on its own rows"),
    validation &&
      tile(
        "Held-out RMSE",
        number(validation.rmse),
        `Guessing the mean: ${number(validation.baseline_rmse)}`,
      ),
    tile(
      "Iterations",
      number(training.iterations),
      `${ending}, at rate ${number(training.learning_rate, 3)}`,
    ),
    penalty && tile("Penalty", number(penalty.strength), `L1 share: ${number(penalty.l1_ratio)}`),
  ];
  return [h("dl.scores", tiles), h("p.hint", howValidated(model))];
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

/** A model's scores on other rows, beside what its validation led one to expect. */
export function evaluationScores({ rmse, mae, r2, level, interval_coverage }, { validation } = {}) {
  return h(
    "dl.scores",
    tile("RMSE", number(rmse), validation && `Held out in training: ${number(validation.rmse)}`),
    tile("Mean absolute error", number(mae), validation && `Held out: ${number(validation.mae)}`),
    tile("R²", number(r2), validation && `Held out: ${number(validation.r2)}`),
    interval_coverage != null &&
      tile("Within the interval", percent(interval_coverage), `It aims at ${percent(level)}`),
  );
}
