// How descent went, and the same again at other learning rates.

import { call, path, running } from "./api.js";
import {
  attempt,
  card,
  field,
  fill,
  h,
  handler,
  input,
  link,
  select,
  submit,
  table,
} from "./dom.js";
import { number } from "./format.js";
import { ending, statusOf } from "./lists.js";
import { numeric } from "./options.js";
import { plot } from "./plot.js";

const MOST_RATES = 7;
const OF_THE_LIMIT = [0.001, 0.6, 1.1]; // too small, about right, too large

export function descentCards(model, query, summary) {
  const compared = query.get("compare") ?? "";
  const description = "The cost by iteration. It should fall, then level off.";
  const costs = plot(model, "cost", description);
  const first = card("Cost", costs.element);
  return [
    summary ? h("div.pair", first, surfaceCard(model, summary)) : first,
    model.training && rateCard(model, compared, costs),
  ];
}

function rateCard(model, compared, costs) {
  const { max_learning_rate: limit, scaling, optimizer } = model.training;
  const suggested = OF_THE_LIMIT.map((share) => Number((share * limit).toPrecision(2)));
  const rates = input({ value: suggested.join(", "), required: true });
  const iterations = input({ value: 1000, inputMode: "numeric", required: true });
  const [outcome, results] = [h("div"), h("div")];

  async function follow(ids) {
    history.replaceState(null, "", path`#/models/${model.id}?compare=${ids}`);
    for (let wait = 0, runs = null; !runs || runs.some(running); wait = 1) {
      runs = await Promise.all(
        ids.map((id) => call(path`models/${id}`, { query: { wait } }).catch(unlessDeleted)),
      );
      runs = runs.filter(Boolean);
      fill(results, runs.length > 0 && runTable(runs, outcome));
      costs.redraw({ compare: runs.map((run) => run.id).join() });
    }
  }

  const onsubmit = handler(outcome, async () => {
    const wanted = rates.value
      .split(/[\s,;]+/)
      .filter(Boolean)
      .map(numeric);
    if (wanted.length > MOST_RATES)
      throw new Error(`One chart holds ${MOST_RATES} other rates at most.`);
    // What was `auto` is fixed, so that only the rate differs. With no name, no trial can go live.
    const penalty = model.penalty && {
      strength: model.penalty.strength,
      l1_ratio: model.penalty.l1_ratio,
    };
    const fixed = { scaling, optimizer, name: null, ...(penalty && { penalty }) };
    const same = {
      ...model.options,
      ...fixed,
      dataset_id: model.dataset_id,
      max_iterations: numeric(iterations.value),
    };
    const ids = [];
    for (const rate of wanted) {
      ids.push(
        (await call("train", { json: { ...same, learning_rate: rate }, query: { wait: 1 } })).id,
      );
    }
    costs.element.scrollIntoView({ block: "nearest" });
    await follow(ids);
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
      `The suggested rates are too small, about right and too large: above ${number(limit, 3)}, descent diverges. Each joins the cost chart.`,
    ),
    outcome,
  );
  return card("Train again with…", h("div.pair.again", form, results));
}

function unlessDeleted(error) {
  if (error.status !== 404) throw error;
}

function runTable(runs, outcome) {
  const row = (run) => [
    link(path`#/models/${run.id}`, String(run.options.learning_rate)),
    statusOf(run),
    number(run.metrics?.cost),
    h("div.actions", ending("models", run, outcome)),
  ];
  return table("Compared runs", ["Rate", "Outcome", "Final cost#", "Actions#"], runs.map(row));
}

function surfaceCard(model, summary) {
  const description = "Lines of equal cost, and the steps that descent took to the bottom.";
  const surface = plot(model, "surface", description);
  const fitted = summary.terms
    .slice(model.options.fit_intercept ? 0 : 1)
    .filter((term) => term.estimate != null);
  const choices = [["", "Auto"], ...fitted.map(({ term }) => [term, term])];
  const axis = (name, text) => {
    const control = select(choices);
    control.onchange = () => surface.redraw({ [name]: control.value });
    return field(text, control);
  };
  const axes = fitted.length > 2 && h("div.axes", axis("x", "Across"), axis("y", "Up"));
  return card(null, h("div.heading", h("h2", "Path of descent"), axes), surface.element);
}
