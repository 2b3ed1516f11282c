// The controls for the options that are not about one column.

import { field, fields, fold, h, input } from "../common/dom.js";
import { numeric } from "../common/format.js";
import { choiceName, LABELS } from "../common/wording.js";
import { bound, onChoice, showChoices, wordsOf } from "./draft.js";

const GROUPS = {
  Model: [
    "family",
    "positive",
    "quantile",
    "tweedie_power",
    "fit_intercept",
    "non_negative",
    "missing",
    "penalty",
    "penalty.strength",
  ],
  Validation: ["validation", "cv_folds", "standard_errors", "promote"],
  Descent: [
    "optimizer",
    "learning_rate",
    "scaling",
    "max_iterations",
    "tolerance",
    "batch_size",
    "epochs",
    "schedule",
    "init",
    "seed",
  ],
};

const PENALTIES = [
  [null, "None"],
  [0, "Ridge"],
  [0.5, "Elastic net"],
  [1, "Lasso"],
];

export const stochastic = ({ optimizer }) => ["sgd", "minibatch", "adam"].includes(optimizer);

export const NOT_STOCHASTIC = { batch_size: null, epochs: null, schedule: null };

// The options that mean something only beside others. One that is set always shows.
const NEEDS = {
  positive: (options, target) => options.family === "binomial" || target?.distinct === 2,
  quantile: ({ family }) => family === "quantile",
  tweedie_power: ({ family }) => family === "tweedie",
  batch_size: stochastic,
  epochs: stochastic,
  schedule: stochastic,
};

/** `descent` is how an earlier model trained, if the form starts from one. */
export function advancedOptions(draft, columns, descent) {
  const controls = new Map();
  function fieldFor(name) {
    const control = controlFor(name, draft, columns, descent);
    const element = field(LABELS[name], control);
    controls.set(name, control);
    draft.watch(() => {
      const target = columns.find((column) => column.name === draft.options.target);
      element.hidden = !(name in draft.options || (NEEDS[name]?.(draft.options, target) ?? true));
    });
    return element;
  }
  const groups = Object.entries(GROUPS).map(([title, names]) => [
    h("h3", title),
    fields(names.filter((name) => name.split(".")[0] in draft.schemas).map(fieldFor)),
  ]);
  const hint = "The same choices as above, and any other option of the API, such as interactions.";
  const json = jsonField(draft);
  const element = fold("Advanced options", groups, field("All options, as JSON", json, hint));
  element.addEventListener("invalid", () => (element.open = true), { capture: true });
  return { element, controls };
}

function controlFor(name, draft, columns, descent) {
  const menu = (
    choices,
    read = () => draft.value(name),
    write = (value) => ({ [name]: value }),
  ) => {
    const control = onChoice(h("select"), (value) => draft.set(write(value)));
    draft.watch(() => showChoices(control, choices, read()));
    return control;
  };
  const text = (read, write, placeholder = "auto") =>
    bound(draft, input({ placeholder }), read, (typed) => write(typed ? numeric(typed) : null));
  const penalty = (changes) => ({
    penalty: { strength: "auto", ...draft.options.penalty, ...changes },
  });
  const words = () => wordsOf(draft.schemas[name]).map((word) => [word, choiceName(name, word)]);
  const own = () => draft.options[name];

  switch (name) {
    case "fit_intercept":
      return menu([
        [true, "Fitted"],
        [false, "None"],
      ]);
    case "non_negative":
      return menu([
        [false, "Allowed"],
        [true, "Become zero"],
      ]);
    case "penalty":
      return menu(
        PENALTIES,
        () => own() && (own().l1_ratio ?? 0),
        (l1_ratio) => (l1_ratio === null ? { penalty: null } : penalty({ l1_ratio })),
      );
    case "penalty.strength":
      return text(
        () => draft.options.penalty?.strength,
        (strength) =>
          strength === null && !draft.options.penalty
            ? {}
            : penalty({ strength: strength ?? "auto" }),
      );
    // What only the earlier choice takes would be refused.
    case "optimizer":
      return menu(words(), undefined, (optimizer) => ({
        optimizer,
        ...(!stochastic({ optimizer }) && NOT_STOCHASTIC),
      }));
    case "family":
      return menu(words(), undefined, (family) => ({
        family,
        quantile: null,
        tweedie_power: null,
      }));
    case "validation":
      return menu([...words(), ...splits(columns)]);
    case "learning_rate":
      return text(own, rateWriter(draft, descent));
    case "positive":
      return bound(draft, input({ placeholder: "auto" }), own, (typed) => ({
        positive: typed || null,
      }));
  }
  const unset = draft.schemas[name].default == null ? [[null, "Auto"]] : [];
  if (words().length > 1) return menu([...unset, ...words()]);
  return text(own, (value) => ({ [name]: value }), draft.schemas[name].default ?? "auto");
}

const splits = (columns) => [
  ...columns
    .filter(({ type }) => type !== "category")
    .map(({ name }) => [{ time: name }, `Later rows, by ${name}`]),
  ...columns
    .filter(({ type }) => type !== "date")
    .map(({ name }) => [{ group: name }, `Whole groups, by ${name}`]),
];

/** A rate means what it did for the earlier model only under that model's scaling. */
function rateWriter(draft, descent) {
  let held = false;
  return (rate) => {
    const given = typeof rate === "number";
    if (
      !descent ||
      descent.optimizer === "newton" ||
      held === given ||
      (given && draft.options.scaling)
    )
      return { learning_rate: rate };
    held = given;
    return { learning_rate: rate, scaling: given ? descent.scaling : null };
  };
}

function jsonField(draft) {
  const control = h("textarea", { rows: 3, spellcheck: false });
  draft.watch((source) => {
    if (source === control) return;
    control.value = JSON.stringify(draft.options);
    control.setCustomValidity("");
  });
  control.oninput = () => {
    try {
      const options = JSON.parse(control.value);
      if (options?.constructor !== Object) throw new Error("it is no object");
      control.setCustomValidity("");
      draft.replace(options, control);
    } catch (error) {
      control.setCustomValidity(`This is not JSON of options: ${error.message}`);
    }
  };
  return control;
}
