// Numbers, times and names as the page shows them.

/** `digits` significant ones, though a whole part is never rounded away. */
export function number(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  const text =
    size && (size < 1e-4 || size >= 1e15)
      ? Number(value.toPrecision(digits)).toExponential().replace("+", "")
      : value.toLocaleString("en-US", {
          maximumSignificantDigits: Math.max(digits, size.toFixed(0).length),
        });
  return text.replace(/^-/, "−");
}

export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** Years and codes read badly with separators. */
export function cell(value, digits = 10) {
  if (typeof value === "number") return number(value, digits).replaceAll(",", "");
  return value?.replace(/T00:00:00Z?$/, "") ?? "";
}

/** Enough digits to show how far apart these values are. */
export function digitsBetween(low, high, fewest = 4) {
  const needed = Math.log10(Math.max(Math.abs(low), Math.abs(high)) / (high - low));
  return Number.isFinite(needed) ? Math.min(Math.max(Math.ceil(needed) + 2, fewest), 15) : fewest;
}

export function interval(low, high) {
  const digits = digitsBetween(low, high);
  return [...new Set([number(low, digits), number(high, digits)])].join(" to ");
}

export function span({ min, max }) {
  const digits = digitsBetween(min, max, 5);
  return min != null && `${cell(min, digits)} to ${cell(max, digits)}`;
}

export const percent = (share) => (share == null ? "–" : `${number(100 * share, 3)}%`);

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** What is no number stays text, so that the server can say what is wrong with it. */
export const numeric = (text) => (text && Number.isFinite(Number(text)) ? Number(text) : text);

export const time = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const modelName = (model) =>
  model.name ? `${model.name}@${model.version}` : `Model ${model.id.slice(2, 8)}`;

export const datasetName = (dataset) => dataset.name ?? `Dataset ${dataset.id.slice(2, 8)}`;
