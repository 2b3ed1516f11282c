// Asking a model about one row.

import { call, curl, path, withQuery } from "../common/api.js";
import { card, command, field, fill, h, input, row, select, submit } from "../common/dom.js";
import { attempt, handler, notes } from "../common/feedback.js";
import { cell, count, digitsBetween, interval, number, percent, span } from "../common/format.js";

const LONGEST_ADDRESS = 4000; // proxies refuse much more
const MOST_CHANCES = 6;
const SAID_ELSEWHERE = ["no_inference", "not_converged"];

export const predictsLabels = ({ family }) => ["binomial", "multinomial"].includes(family);

/** `predict({options})` asks again with a remedy's options. */
export function predictCard(model, features) {
  const controls = features.map(controlFor);
  const offers = { predict: ({ options }) => attempt(answer, () => predict(options)) };
  const [answer, line] = [h("div.stack", { role: "status", offers }), h("div")];
  const changed = h("span.hint", { hidden: true }, "The values have changed: predict again.");
  const values = () => features.map(({ name }, place) => [name, controls[place].value]);
  let [options, answered] = [predictsLabels(model) ? {} : { _interval: 0.95 }, null];

  function markStale() {
    changed.hidden = answered === JSON.stringify(values());
    answer.classList.toggle("stale", !changed.hidden);
  }

  async function predict(more) {
    options = { ...options, ...more };
    const record = values();
    const asked = question(record, options);
    // By its name, the line follows a rollback. This page is about the one version.
    fill(line, command(curl(path`models/${model.live ? model.name : model.id}/predict`, asked)));
    answered = JSON.stringify(record);
    markStale();
    const given = await call(path`models/${model.id}/predict`, asked);
    const told = given.notes.filter((note) => !SAID_ELSEWHERE.includes(note.code));
    fill(
      answer,
      given.probabilities ? chances(model, given) : amount(model, given, options),
      notes(told, offers),
    );
  }

  attempt(answer, predict);
  const fields = features.map((feature, place) =>
    field(feature.name, controls[place], span(feature)),
  );
  const form = h(
    "form.stack",
    { onsubmit: handler(answer, () => predict()), oninput: markStale },
    h("div.fields.many", fields),
    row(
      submit("Predict"),
      changed,
      fields.length > 6 &&
        h("span.hint", `${count(fields.length, "feature")}, set to typical values`),
    ),
  );
  const element = card("Predict", form, answer, line);
  const again = (remedy) =>
    offers.predict(remedy).then(() => answer.scrollIntoView({ block: "nearest" }));
  return { element, predict: again };
}

/** As a query, unless that would be too long or a name would be taken for an option. */
function question(record, options) {
  const query = [...record, ...Object.entries(options)];
  const fits = withQuery("", query).length < LONGEST_ADDRESS;
  if (fits && !record.some(([name]) => name.startsWith("_"))) return { query };
  return { query: options, json: { data: [Object.fromEntries(record)] } };
}

function chances(model, { label, labels, probabilities }) {
  const likeliest = Object.entries([probabilities].flat()[0]).sort(([, a], [, b]) => b - a);
  const bar = ([name, value]) => [
    h("span.name", name),
    h("progress", { value, ariaLabel: name }),
    h("span.number", percent(value)),
  ];
  return [
    h("p.answer", h("span.name", model.target), h("output.name", label ?? labels[0])),
    h("div.chances", likeliest.slice(0, MOST_CHANCES).map(bar)),
  ];
}

function amount(model, given, options) {
  const [value, lower, upper] = [
    given.prediction ?? given.predictions,
    given.lower,
    given.upper,
  ].flat();
  return h(
    "p.answer",
    h("span.name", options._estimate === "mean" && "mean ", model.target),
    h("output", number(value, digitsBetween(lower ?? NaN, upper, 6))),
    lower != null && h("span.muted", `95% of outcomes: ${interval(lower, upper)}`),
  );
}

function controlFor({ type, typical, min, max, levels }) {
  if (levels)
    return select(
      levels.map((level) => [level ?? "", level ?? "(blank)"]),
      typical ?? "",
    );
  if (type === "category") return input({ value: typical ?? "" }); // too many levels to list
  if (type === "date") {
    // A time of day is offered only where the training range shows one.
    const timed = cell(min).includes("T") || cell(max).includes("T");
    return input({
      value: timed ? typical : (typical ?? "").slice(0, 10),
      placeholder: "YYYY-MM-DD",
    });
  }
  // The mean, to as many digits as tell it from the ends of the range.
  const digits = 2 + Math.ceil(Math.log10(Math.max(Math.abs(typical) / (max - min || 1), 1)));
  const whole = Number.isInteger(min) && Number.isInteger(max) && max - min > 1;
  const value = Number(typical.toPrecision(Math.min(digits + 1, 17)));
  return input({ value: whole ? Math.round(value) : value });
}
