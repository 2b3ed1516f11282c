// The same model again with other optimizers or learning rates, side by side.

import { call, path, running, unlessGone } from "../common/api.js";
import { card, field, fill, h, input, link, row, submit, table, toggle } from "../common/dom.js";
import { attempt, handler, outlet } from "../common/feedback.js";
import { digitsBetween, number, numeric } from "../common/format.js";
import { ending, statusOf } from "../common/jobs.js";
import { remember } from "../common/navigation.js";
import { choiceName } from "../common/wording.js";
import { checkPlan } from "../training/form.js";
import { NOT_STOCHASTIC, stochastic } from "../training/options.js";
import { plot } from "./plot.js";

const MOST_RUNS = 7;
const OF_THE_LIMIT = [0.001, 0.6, 1.1]; // too small, about right, too large
const OF_ITS_OWN = [0.01, 0.1, 10]; // a stochastic descent has no sharp limit
const OPTIMIZERS = { batch: true, momentum: false, sgd: true, minibatch: false, adam: true }; // and whether each starts ticked

/** `compared` are the ids of earlier runs, between commas. */
export function compareCard(model, compared, costs) {
  const [outcome, results, paths] = [outlet(), h("div"), h("div.gallery")];
  let newest;

  async function follow(ids) {
    newest = ids;
    remember({}, path`#/models/${model.id}?compare=${ids}`);
    fill(paths);
    let runs;
    for (let wait = 0; !runs || runs.some(running); wait = 1) {
      runs = (await Promise.all(ids.map((id) => runOf(id, wait).catch(unlessGone)))).filter(
        Boolean,
      );
      if (newest !== ids) return;
      fill(results, runs.length > 0 && runTable(runs, outcome));
      costs.redraw({ compare: runs.map((run) => run.id).join() });
    }
    const drawable = runs.filter((run) => run.status === "ready" && !run.classes);
    fill(
      paths,
      drawable.map((run) => plot(run, "surface", runName(run)).element),
    );
  }

  function form({ controls, variants }) {
    const onsubmit = handler(outcome, async () => {
      const ids = await trainEach(model, variants());
      costs.element.scrollIntoView({ block: "nearest" });
      attempt(outcome, () => follow(ids));
    });
    return h("form.stack", { onsubmit }, controls);
  }

  if (compared) attempt(outcome, () => follow(compared.split(",")));
  const hasRate = model.training.optimizer !== "newton";
  const forms = h(
    "div.pair.again",
    hasRate && form(rateChoice(model.training)),
    form(optimizerChoice(model.training)),
  );
  return card("Train again with…", forms, outcome, results, paths);
}

function rateChoice(training) {
  const { max_learning_rate: limit, learning_rate, scaling, optimizer, schedule } = training;
  const noisy = stochastic(training);
  const [shares, unit] = noisy ? [OF_ITS_OWN, learning_rate] : [OF_THE_LIMIT, limit];
  const suggested = shares.map((share) => Number((share * unit).toPrecision(2)));
  const rates = input({ value: suggested.join(", "), required: true });
  const iterations = input({
    value: noisy ? training.iterations : 1000,
    inputMode: "numeric",
    required: true,
  });
  const hint = `The suggested rates are too small, about right and too large. With this model's scaling (${choiceName("scaling", scaling)}), descent diverges above about ${number(limit, 3)}.`;
  const fixed = () => ({ scaling, optimizer, schedule, max_iterations: numeric(iterations.value) });
  return {
    controls: [
      h(
        "div.fields.lead",
        field("Learning rates", rates),
        field("Iterations", iterations),
        submit("Compare rates"),
      ),
      !noisy && h("p.hint", hint),
    ],
    variants: () =>
      rates.value
        .split(/[\s,;]+/)
        .filter(Boolean)
        .map((rate) => ({ ...fixed(), learning_rate: numeric(rate) })),
  };
}

function optimizerChoice({ scaling }) {
  const passes = input({ value: 30, inputMode: "numeric", required: true });
  const boxes = Object.entries(OPTIMIZERS).map(([optimizer, checked]) => {
    const [box, element] = toggle(choiceName("optimizer", optimizer));
    return { optimizer, box: Object.assign(box, { checked }), element };
  });
  const usual = { learning_rate: "auto", max_iterations: null, tolerance: null, ...NOT_STOCHASTIC };
  function variant({ optimizer }) {
    const length = stochastic({ optimizer }) ? "epochs" : "max_iterations";
    return { ...usual, scaling, optimizer, [length]: numeric(passes.value) };
  }
  const ticks = h(
    "div.field",
    { role: "group", ariaLabel: "Optimizers" },
    h("span", "Optimizers"),
    h(
      "div.ticks",
      boxes.map(({ element }) => element),
    ),
  );
  return {
    controls: [
      ticks,
      h("div.fields.passes", field("Passes over the rows", passes), submit("Compare optimizers")),
    ],
    variants: () => boxes.filter(({ box }) => box.checked).map(variant),
  };
}

/** Returns the new models' ids. If any would be refused, none is trained. */
async function trainEach({ options, penalty, dataset_id }, variants) {
  if (!variants.length || variants.length > MOST_RUNS) {
    throw new Error(`Choose from 1 to ${MOST_RUNS} runs, which is as many as one chart holds.`);
  }
  // What was `auto` is fixed, so that only the variant differs. With no name, no run can go live.
  const fixed = penalty && { penalty: { strength: penalty.strength, l1_ratio: penalty.l1_ratio } };
  const all = variants.map((variant) => ({ ...options, ...fixed, name: null, ...variant }));
  for (const json of all) await checkPlan(dataset_id, json);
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

function runName({ options, training }) {
  const { optimizer, learning_rate: rate } = options;
  const shown = rate === "auto" ? number(training?.learning_rate, 3) : rate;
  return `${choiceName("optimizer", optimizer)} at rate ${shown}`;
}

function runTable(runs, outcome) {
  const costs = runs.flatMap(({ cost }) => cost ?? []);
  const digits = Math.min(digitsBetween(Math.min(...costs), Math.max(...costs)), 8);
  const cells = (run) => [
    link(path`#/models/${run.id}`, h("span.name", runName(run))),
    statusOf(run),
    number(run.cost, digits),
    row(ending("models", run, outcome)),
  ];
  return table("Compared runs", ["Run", "Outcome", "Final cost#", "Actions#"], runs.map(cells));
}
