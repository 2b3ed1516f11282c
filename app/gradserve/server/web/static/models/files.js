// Files to and from a model: scoring a table, and the exports.

import { path, request } from "../common/api.js";
import { card, field, h, row, save, select } from "../common/dom.js";
import { attempt, button, notes, outlet } from "../common/feedback.js";
import { readingOptions } from "../tables/reading.js";
import { sender } from "../tables/sender.js";

export function scoreCard(model) {
  const unseen = select([
    ["error", "Give no prediction"],
    ["average", "Use the average level"],
  ]);
  const reading = readingOptions({}, ["types"]);
  reading.element.append(field("Unseen levels", unseen));

  function predict({ options }) {
    unseen.value = options._unseen ?? unseen.value;
    return attempt(files.outcome, () => files.send());
  }

  async function score(file, query) {
    query = [...query, ["_unseen", unseen.value]];
    const response = await request(path`models/${model.id}/predict`, {
      file,
      query,
      lasting: true,
    });
    const name = `${file.name.replace(/\.[^.]*$/, "")}-scored.csv`;
    save(await response.blob(), name);
    const told = JSON.parse(response.headers.get("Gradserve-Notes") ?? "[]");
    return [h("p", { role: "status" }, `Downloaded ${name}.`), notes(told, files.outcome.offers)];
  }

  const files = sender(reading, score, { title: "Options for scoring", offers: { predict } });
  return card(
    "Score a file",
    h(
      "p.muted",
      "Send a table that has the model's features. It comes back as CSV, with a prediction for each row.",
    ),
    row(files.choose("Choose a file to score")),
    files.outcome,
    files.options,
  );
}

export function exportCard(model) {
  const outcome = outlet();
  const download = (text, ending, query) =>
    button(text, outcome, async () => {
      const response = await request(path`models/${model.id}/export`, { query });
      save(await response.blob(), `${model.name ?? model.id}.${ending}`);
    });
  return card(
    "Take it elsewhere",
    h("p.muted", "The whole model, with its handling of blanks, categories and dates."),
    row(
      download("JSON", "json", { format: "json" }),
      download("SQL for Postgres", "sql", { format: "sql" }),
      download("SQL for SQLite", "sql", { format: "sql", dialect: "sqlite" }),
    ),
    outcome,
  );
}
