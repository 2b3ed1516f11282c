// The form that trains a model. After each change, it asks the server what training would do.

import { call, curl, currentVisit, path } from "../common/api.js";
import { card, command, field, fill, fold, h, input, submit, toggle } from "../common/dom.js";
import { attempt, handler, outlet, problem } from "../common/feedback.js";
import { count, modelName } from "../common/format.js";
import { go } from "../common/navigation.js";
import { LABELS } from "../common/wording.js";
import { columnTable } from "./columns.js";
import { bound, draftOf, onChoice, optionSchemas, same, showChoices } from "./draft.js";
import { advancedOptions } from "./options.js";
import { kept, within, withTarget, withUse } from "./uses.js";

const TYPING_MILLISECONDS = 250;

/** `offers` are the remedies that the rest of the screen can take. The form adds its own. */
export async function trainingForm({ id, columns }, earlier, offers) {
  const [schemas, { targets, suggested }] = await Promise.all([
    optionSchemas(),
    call(path`datasets/${id}/targets`),
  ]);
  const draft = draftOf(schemas, earlier?.options ?? {});
  const advanced = advancedOptions(draft, columns, earlier?.training);
  const uses = columnTable(columns, draft);
  offers = { ...offers, ...remediesOn(draft, columns, advanced) };
  const [outcome, summary, line] = [outlet(offers), h("p.hint"), h("div")];
  const json = () => ({ dataset_id: id, ...draft.options });

  const replan = planner(id, draft, outcome, (plan) => {
    uses.show(plan);
    fill(outcome, plan.problem && problem(plan.problem, offers));
    fill(summary, !plan.problem && inWords(plan), "Models that share a name become its versions.");
  });
  draft.watch(() => fill(line, command(curl("train", { query: { wait: 60 }, json: json() }))));
  const first = h("div.fields.lead", basics(draft, targets), submit("Train"));
  const search = "auto_terms" in schemas && searchSwitch(draft);

  const names = columns.map(({ name }) => name);
  const options = within(draft.options, names);
  const { target } = options;
  draft.replace(names.includes(target) ? options : withTarget(options, suggested ?? names.at(-1)));
  uses.show({ features: names, reasons: {} }); // in case the options are refused
  await replan();
  draft.watch((source) => replan(source ? TYPING_MILLISECONDS : 0));

  const onsubmit = handler(outcome, async () => {
    await checkPlan(id, draft.options);
    const model = await call("train", { json: json(), query: { wait: 0.3 } });
    go(path`#/models/${model.id}`);
  });
  const title = earlier
    ? `Train again, from the options of ${modelName(earlier)}`
    : "Train a model";
  advanced.element.open = Boolean(earlier);
  const element = h(
    "form.stack",
    { onsubmit },
    card(
      title,
      first,
      summary,
      search,
      outcome,
      advanced.element,
      fold("The same with curl", line),
    ),
    card("Columns", uses.element),
  );
  return { element, offers };
}

/** Throws what training would be refused for, with remedies that know the columns. */
export async function checkPlan(datasetId, options) {
  const { problem } = await call(path`datasets/${datasetId}/plan`, { json: options });
  if (problem) throw problem;
}

function inWords({ family, classes, features }) {
  const what = {
    gaussian: "A linear regression",
    binomial: `A logistic regression for the chance of “${classes.at(-1)}”`,
    multinomial: `A choice among ${classes.length} labels`,
  };
  const model = what[family] ?? `A ${family} regression`;
  return `${model}, from ${count(features.length, "column")} as set below. `;
}

function basics(draft, targets) {
  const choices = targets.map(({ name, problem }) => [
    name,
    problem ? `${name} (not usable)` : name,
  ]);
  const target = onChoice(h("select"), (name) => draft.replace(withTarget(draft.options, name)));
  draft.watch(() => showChoices(target, choices, draft.options.target));
  const name = bound(
    draft,
    input({ placeholder: "Optional" }),
    () => draft.options.name,
    (text) => ({ name: text || null }),
  );
  return [field("Column to predict", target), field(LABELS.name, name)];
}

function searchSwitch(draft) {
  const [box, element] = toggle(
    LABELS.auto_terms,
    "Often more accurate, and takes a little longer.",
  );
  box.onchange = () => draft.set({ auto_terms: box.checked });
  draft.watch(() => (box.checked = Boolean(draft.options.auto_terms)));
  return element;
}

/** Returns a function that asks for the plan after a delay. Only the newest answer is shown. */
function planner(id, draft, outcome, show) {
  const visit = currentVisit();
  let newest = 0;
  return async (milliseconds = 0) => {
    const turn = ++newest;
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (turn !== newest || visit.aborted) return;
    const answer = call(path`datasets/${id}/plan`, { json: draft.options });
    await Promise.allSettled([answer]);
    if (turn === newest) await attempt(outcome, async () => show(await answer));
  };
}

function remediesOn(draft, columns, advanced) {
  return {
    train({ options, choose }) {
      const before = draft.options;
      draft.add(options);
      const changed = Object.keys(options).filter(
        (name) => !same(before[name], draft.options[name]),
      );
      const control = [...choose, ...changed]
        .map((name) => advanced.controls.get(name))
        .find(Boolean);
      if (control) advanced.element.open = true;
      control?.focus();
    },
    keep(_, note) {
      const named = columns.filter(({ name }) => note.columns.includes(name));
      const keep = (options, column) => withUse(options, column.name, kept(column));
      draft.replace(named.reduce(keep, draft.options));
    },
  };
}
