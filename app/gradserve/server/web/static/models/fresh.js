// Keeping a model fresh: how far new rows have drifted, how it does on them, and retraining.

import { call, currentVisit, path } from "../common/api.js";
import { badge, card, h, link, notice, row, table } from "../common/dom.js";
import { button, notes, outlet } from "../common/feedback.js";
import { count, modelName, number, percent } from "../common/format.js";
import { go } from "../common/navigation.js";
import { readingOptions } from "../tables/reading.js";
import { sender } from "../tables/sender.js";
import { evaluationScores } from "./scores.js";

export function newRowsCard(model) {
  async function examine(file, query) {
    const send = (part) => call(path`models/${model.id}/${part}`, { file, query, lasting: true });
    const drift = await send("drift");
    const evaluation = await send("evaluate").catch(unlessUnlabelled);
    const outcome = outlet({ read: files.ask });
    const add = () => retrain(model, file, query);
    return [
      h("p", { role: "status" }, `${file.name} has ${count(drift.rows, "row")}. `, verdict(drift)),
      evaluation && evaluationScores(evaluation, model),
      driftTable(drift),
      notes((evaluation ?? drift).notes, outcome.offers),
      evaluation && row(button("Add these rows and retrain", outcome, add, "primary")),
      outcome,
    ];
  }

  const files = sender(readingOptions({}, ["types"]), examine);
  return card(
    "New rows",
    h(
      "p.muted",
      `See whether newer rows have drifted. If they have the target too, see how the model does on them, and retrain with them.`,
    ),
    row(files.choose("Choose a file of new rows")),
    files.outcome,
    files.options,
  );
}

/** By its name, a live model goes on from the newest rows that the name has. */
async function retrain(model, file, query) {
  const visit = currentVisit();
  const address = path`models/${model.live ? model.name : model.id}/retrain`;
  const next = await call(address, { file, query: [...query, ["wait", 0.3]], lasting: true });
  const hash = path`#/models/${next.id}`;
  if (visit.aborted) notice(`${file.name} has been added. `, link(hash, modelName(next)));
  else go(hash);
}

/** Rows need no target for their drift to be measured. */
function unlessUnlabelled(error) {
  if (!["missing_feature", "no_rows"].includes(error.code)) throw error;
}

const verdict = ({ drifted }) =>
  drifted.length ? h("strong", `Drift in ${drifted.join(", ")}.`) : "No feature has drifted.";

function driftTable({ features, prediction }) {
  const worstFirst = ([, a], [, b]) => b.drifted - a.drifted || b.distance - a.distance;
  const shifts = Object.entries(features).sort(worstFirst);
  if (prediction) shifts.push([h("em", "the prediction"), prediction]);
  const cells = ([name, shift]) => [
    h("span.name", name),
    shift.drifted ? badge("drifted", "warning") : h("span.muted", "steady"),
    number(shift.distance, 2),
    shift.mean == null ? "–" : `${number(shift.training_mean)} → ${number(shift.mean)}`,
    ...[shift.blank, shift.unseen, shift.out_of_range].map(percent),
  ];
  const headings = [
    "Feature",
    "State",
    "Distance, 0 to 1#",
    "Mean#",
    "Blank#",
    "Unseen#",
    "Out of range#",
  ];
  return table("Drift", headings, shifts.map(cells));
}
