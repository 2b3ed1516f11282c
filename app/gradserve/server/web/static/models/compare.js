// The same model again at other learning rates, side by side.

import { call, path, running, unlessGone } from "../shared/api.js";
import { card, field, fill, h, input, link, row, submit, table } from "../shared/dom.js";
import { attempt, handler, outlet } from "../shared/feedback.js";
import { digitsBetween, number, numeric } from "../shared/format.js";
import { ending, statusOf } from "../shared/jobs.js";
import { remember } from "../shared/navigation.js";
import { choiceName } from "../training/options.js";

const MOST_RUNS = 7;
const OF_THE_LIMIT = [0.001, 0.6, 1.1]; // too small, about right, too large

/** `compared` are the ids of earlier runs, between commas. */
export function compareCard(model, compared, costs) {
  const { max_learning_rate: limit, scaling, optimizer } = model.training;
  const suggested = OF_THE_LIMIT.map((share) => Number((share * limit).toPrecision(2)));
  const rates = input({ value: suggested.join(", "), required: true });
  const iterations = input({ value: 1000, inputMode: "numeric", required: true });
  const [outcome, results] = [outlet(), h("div")];
  let newest;

  async function follow(ids) {
    newest = ids;
    remember({}, path`#/models/${model.id}?compare=${ids}`);
    for (let wait = 0, runs; !runs || runs.some(running); wait = 1) {
      runs = (await Promise.all(ids.map((id) => runOf(id, wait).catch(unlessGone)))).filter(
        Boolean,
      );
      if (newest !== ids) return;
      fill(results, runs.length > 0 && runTable(runs, outcome));
      costs.redraw({ compare: runs.map((run) => run.id).join() });
    }
  }

  async function compare(variants) {
    if (variants.length > MOST_RUNS)
      throw new Error(`One chart holds ${MOST_RUNS} other runs at most.`);
    const ids = await trainEach(model, variants);
    costs.element.scrollIntoView({ block: "nearest" });
    attempt(outcome, () => follow(ids));
  }

  const onsubmit = handler(outcome, () => {
    const fixed = { scaling, optimizer, max_iterations: numeric(iterations.value) };
    const wanted = rates.value.split(/[\s,;]+/).filter(Boolean);
    return compare(wanted.map((rate) => ({ ...fixed, learning_rate: numeric(rate) })));
  });
  if (compared) attempt(outcome, () => follow(compared.split(",")));
  const form = h(
    "form.stack",
    { onsubmit },
    h(
      "div.fields.lead",
      field("Learning rates", rates),
      field("Iterations", iterations),
      submit("Compare"),
    ),
    h(
      "p.hint",
      `The suggested rates are too small, about right and too large. With this model's scaling (${choiceName("scaling", scaling)}), descent diverges above ${number(limit, 3)}.`,
    ),
    outcome,
  );
  return card("Train again with…", h("div.pair.again", form, results));
}

/** Returns the new models' ids. If any would be refused, none is trained. */
async function trainEach({ options, penalty, dataset_id }, variants) {
  // What was `auto` is fixed, so that only the variant differs. With no name, no run can go live.
  const fixed = penalty && { penalty: { strength: penalty.strength, l1_ratio: penalty.l1_ratio } };
  const all = variants.map((variant) => ({ ...options, ...fixed, name: null, ...variant }));
  for (const json of all) {
    const { problem } = await call(path`datasets/${dataset_id}/plan`, { json });
    if (problem) throw problem;
  }
  const ids = [];
  for (const json of all) {
    ids.push((await call("train", { json: { ...json, dataset_id }, query: { wait: 1 } })).id);
  }
  return ids;
}

/** A model with the last cost on its chart, which unlike its metrics includes any penalty. */
async function runOf(id, wait) {
  const run = await call(path`models/${id}`, { query: { wait } });
  const history = run.status === "ready" && (await call(path`models/${id}/history`));
  return { ...run, cost: history.cost?.at(-1) };
}

function runTable(runs, outcome) {
  const costs = runs.flatMap(({ cost }) => cost ?? []);
  const digits = Math.min(digitsBetween(Math.min(...costs), Math.max(...costs)), 8);
  const cells = (run) => [
    link(path`#/models/${run.id}`, String(run.options.learning_rate)),
    statusOf(run),
    number(run.cost, digits),
    row(ending("models", run, outcome)),
  ];
  return table("Compared runs", ["Rate", "Outcome", "Final cost#", "Actions#"], runs.map(cells));
}
