// What the page calls each option, on its control and in the server's messages alike.

export const LABELS = {
  separator: "Separator",
  decimal: "Decimal mark",
  header: "First row",
  header_row: "Table starts on row",
  keep_totals: "Totals",
  encoding: "Encoding",
  date_format: "Date format",
  sheet: "Sheet",
  missing_values: "Also blank",
  types: "Column types",

  name: "Model name",
  family: "Family",
  positive: "Positive label",
  quantile: "Quantile",
  tweedie_power: "Tweedie power",
  auto_terms: "Find curves and interactions",
  fit_intercept: "Intercept",
  non_negative: "Negative predictions",
  missing: "Blanks",
  penalty: "Penalty",
  "penalty.strength": "Penalty strength",
  validation: "Hold out",
  cv_folds: "Held-out folds",
  standard_errors: "Standard errors",
  promote: "Goes live",
  optimizer: "Optimizer",
  learning_rate: "Learning rate",
  max_iterations: "Iterations at most",
  tolerance: "Tolerance",
  scaling: "Scaling",
  init: "Start",
  seed: "Seed",
  batch_size: "Batch size",
  epochs: "Epochs",
  schedule: "Schedule",

  cv_rmse: "RMSE, held out",
  cv_r2: "R², held out",
};

// Where the server's word is not enough.
const CHOICES = {
  family: {
    gaussian: "Gaussian: amounts",
    binomial: "Binomial: yes or no",
    multinomial: "Multinomial: classes",
    poisson: "Poisson: counts",
    gamma: "Gamma: positive amounts",
    tweedie: "Tweedie: with zeros",
    huber: "Huber: wild rows",
  },
  missing: { impute: "Fill them", drop: "Drop their rows", error: "Refuse them" },
  optimizer: { sgd: "Stochastic", minibatch: "Mini-batch" },
  promote: { auto: "If it is fit" },
  scaling: { standardize: "Standardise" },
  standard_errors: { hc3: "Robust (HC3)", cluster: "By group", hac: "In time (HAC)" },
  validation: { rows: "Random rows" },
};

export const choiceName = (option, word) =>
  CHOICES[option]?.[word] ?? word[0].toUpperCase() + word.slice(1);

// Only a refusal of the request itself puts options in quotes. Elsewhere, those hold users' text.
const NAMED = /\B'(.*?)'\B|`([a-z_]+)`|\b([a-z]+_\w+)/g;

/** A message with the page's words for options, and without those that a button will say. */
export function reworded({ code, message, detail }, offered = []) {
  const text = offered.reduce(
    (rest, { replaces }) => rest.replaceAll(replaces, ""),
    detail ?? message,
  );
  return text.replace(NAMED, (whole, quoted, ticked, bare) => {
    const option = ticked ?? bare ?? (code === "invalid_request" && quoted);
    return Object.hasOwn(LABELS, option) ? `“${LABELS[option]}”` : whole;
  });
}
