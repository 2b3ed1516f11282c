// The controls for training options. They send only what differs from the server's defaults.

import { field, fold, h, input, select } from "./dom.js";

const ROLES = {
  number: [
    ["", "As it is"],
    ["log", "Its logarithm"],
    ["2", "With its square"],
    ["3", "Up to its cube"],
    ["categorical", "As a category"],
    ["weights", "As row weights"],
  ],
  category: [["", "A term per level"]],
  date: [
    ["", "As a trend"],
    ["month", "Trend and month"],
    ["weekday", "Trend and weekday"],
  ],
};

const own = (object, name) => (Object.hasOwn(object ?? {}, name) ? object[name] : null);

/** The control for how a column is used, set as in the `given` options. */
export function roleOf({ name, type }, given) {
  const role =
    ["exclude", "log", "categorical"].find((option) => given[option]?.includes(name)) ??
    (given.weights === name
      ? "weights"
      : (own(given.polynomial, name) ?? own(given.date_parts, name)));
  const control = select([...ROLES[type], ["exclude", "Leave out"]], String(role));
  control.ariaLabel = `Use of ${name}`;
  return control;
}

export function withRoles(roles, target) {
  const having = (...wanted) =>
    [...roles].filter(([name, { value }]) => name !== target && wanted.includes(value));
  const names = (role) => having(role).map(([name]) => name);
  const byName = (pairs, read) =>
    Object.fromEntries(pairs.map(([name, { value }]) => [name, read(value)]));
  const [weights, second] = names("weights");
  if (second !== undefined) throw new Error("Only one column can hold the row weights.");
  const options = {
    exclude: names("exclude"),
    log: names("log"),
    categorical: names("categorical"),
    polynomial: byName(having("2", "3"), Number),
    date_parts: byName(having("month", "weekday"), (part) => [part]),
    weights,
  };
  return Object.fromEntries(Object.entries(options).filter(([, value]) => !isEmpty(value)));
}

const isEmpty = (value) =>
  value == null || (typeof value === "object" && !Object.keys(value).length);

/** What is no number stays text, so that the server can say what is wrong with it. */
export const numeric = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);

// Name, label, default, and the choices if there is a list of them.
const SIMPLE = [
  ["learning_rate", "Learning rate", "auto"],
  ["max_iterations", "Iterations at most", null],
  ["tolerance", "Tolerance", null],
  ["optimizer", "Optimizer", "auto", { auto: "Auto", batch: "Batch", momentum: "Momentum" }],
  [
    "scaling",
    "Scaling",
    "auto",
    { auto: "Auto", none: "None", standardize: "Standardise", whiten: "Whiten" },
  ],
  ["init", "Start", "random", { random: "Random", zeros: "Zeros" }],
  ["seed", "Seed", 0],
  ["fit_intercept", "Intercept", true, { true: "Fitted", false: "None" }],
  [
    "missing",
    "Blanks",
    "impute",
    { impute: "Fill them", drop: "Drop their rows", error: "Refuse them" },
  ],
  ["cv_folds", "Held-out folds", 5],
  [
    "standard_errors",
    "Standard errors",
    "classical",
    { classical: "Classical", hc3: "Robust (HC3)" },
  ],
];

export function advancedOptions(given) {
  const simple = SIMPLE.map(([name, label, usual, choices]) => {
    const value = String(given[name] ?? usual);
    const control = choices
      ? select(Object.entries(choices), value)
      : input({ placeholder: usual ?? "auto", value: value === String(usual) ? "" : value });
    return { name, label, usual, control };
  });
  const scale = select(
    [
      ["", "As it is"],
      ["log", "Its logarithm"],
    ],
    given.log?.includes(given.target) ? "log" : "",
  );
  const penalties = [
    ["", "None"],
    ["0", "Ridge"],
    ["0.5", "Elastic net"],
    ["1", "Lasso"],
  ];
  const penalty = select(penalties, String(given.penalty?.l1_ratio));
  const strength = input({ placeholder: "auto", value: given.penalty?.strength ?? "" });
  const more = h("textarea", {
    rows: 2,
    spellcheck: false,
    placeholder: '{"interactions": [["area", "region"]]}',
  });
  const element = fold(
    "Advanced options",
    h(
      "div.fields",
      simple.map(({ label, control }) => field(label, control)),
      field("Target", scale),
      field("Penalty", penalty),
      field("Penalty strength", strength),
    ),
    field(
      "More options, as JSON",
      more,
      "Any option of POST /train. These override the fields above.",
    ),
  );

  function addTo(basics) {
    const options = { ...basics };
    for (const { name, usual, control } of simple) {
      const text = control.value.trim();
      if (text && text !== String(usual)) options[name] = text === "false" ? false : numeric(text);
    }
    if (scale.value) options.log = [...(options.log ?? []), options.target];
    if (penalty.value) {
      options.penalty = {
        strength: numeric(strength.value.trim() || "auto"),
        l1_ratio: Number(penalty.value),
      };
    }
    try {
      return { ...options, ...JSON.parse(more.value.trim() || "{}") };
    } catch (error) {
      throw new Error(`“More options” is not JSON: ${error.message}`);
    }
  }

  /** Whatever of the given options the controls cannot express goes into the JSON field. */
  function keepRest(basics) {
    const said = {
      ...Object.fromEntries(simple.map(({ name, usual }) => [name, usual])),
      ...addTo(basics),
    };
    const spelt = (name, value) =>
      JSON.stringify(name !== "features" && isEmpty(value) ? null : (value ?? null));
    const rest = Object.entries(given).filter(
      ([name, value]) => spelt(name, value) !== spelt(name, said[name]),
    );
    if (rest.length) more.value = JSON.stringify(Object.fromEntries(rest));
    element.open = true;
  }

  return { element, addTo, keepRest };
}
