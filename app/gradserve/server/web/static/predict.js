// Asking a model: for one row, or for a file.

import { call, curl, path, request, withQuery } from "./api.js";
import {
  attempt,
  card,
  chooser,
  command,
  field,
  fill,
  h,
  handler,
  input,
  notes,
  save,
  select,
  submit,
} from "./dom.js";
import { cell, count, number, span } from "./format.js";

const LONGEST_ADDRESS = 4000; // proxies refuse much more

export function predictCard(model, features) {
  const controls = features.map(controlFor);
  const [answer, line] = [h("div.stack", { role: "status" }), h("div")];
  const address = path`models/${model.id}/predict`;

  async function predict() {
    const row = features.map(({ name }, place) => [name, controls[place].value]);
    const asked = { query: [...row, ["_interval", 0.95]] };
    if (
      withQuery(address, asked.query).length > LONGEST_ADDRESS ||
      row.some(([name]) => name.startsWith("_"))
    ) {
      Object.assign(asked, {
        query: { _interval: 0.95 },
        json: { data: [Object.fromEntries(row)] },
      });
    }
    fill(line, command(curl(address, asked)));
    const given = await call(address, asked);
    const [value, lower, upper] = [
      given.prediction ?? given.predictions,
      given.lower,
      given.upper,
    ].flat();
    const interval = lower != null && `95% of outcomes: ${number(lower)} to ${number(upper)}`;
    const known = new Set(["no_inference", "not_converged"]); // said elsewhere on the page
    fill(
      answer,
      h(
        "p.answer",
        h("span.name", model.target),
        h("output", number(value, 6)),
        h("span.muted", interval),
      ),
      notes(given.notes.filter((note) => !known.has(note.code))),
    );
  }

  attempt(answer, predict);
  const fields = features.map((feature, place) =>
    field(feature.name, controls[place], span(feature)),
  );
  const form = h(
    "form.stack",
    { onsubmit: handler(answer, predict) },
    h("div.fields.many", fields),
    h(
      "div.actions",
      submit("Predict"),
      fields.length > 6 &&
        h("span.hint", `${count(fields.length, "feature")}, set to typical values`),
    ),
  );
  return card("Predict", form, answer, line);
}

function controlFor({ type, typical, min, max, levels }) {
  if (levels)
    return select(
      levels.map((level) => [level ?? "", level ?? "(blank)"]),
      typical ?? "",
    );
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

export function scoreCard(model) {
  const outcome = h("div.stack", { role: "status" });

  async function score(file) {
    fill(outcome, h("p.muted", `Scoring ${file.name}…`), h("progress"));
    const response = await request(path`models/${model.id}/predict`, { file });
    const name = `${file.name.replace(/\.[^.]*$/, "")}-scored.csv`;
    save(await response.blob(), name);
    fill(
      outcome,
      h("p", `Downloaded ${name}.`),
      notes(JSON.parse(response.headers.get("Gradserve-Notes") ?? "[]")),
    );
  }

  return card(
    "Score a file",
    h(
      "p.muted",
      "Send a table that has the model's features. It comes back as CSV, with a prediction for each row.",
    ),
    h("div.actions", chooser("Choose a file to score", outcome, score)),
    outcome,
  );
}
