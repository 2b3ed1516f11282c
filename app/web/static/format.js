// Numbers, times and names as the page shows them.

/** `digits` significant ones, though a whole part is never rounded away. */
export function number(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  const text =
    size && (size < 1e-4 || size >= 1e15)
      ? value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e")
      : value.toLocaleString("en-US", {
          maximumSignificantDigits: Math.max(digits, size.toFixed(0).length),
        });
  return text.replace(/^-/, "−");
}

export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** A cell, or an end of a column's range. Years and codes read badly with separators. */
export function cell(value) {
  if (typeof value === "number") return String(Number(value.toPrecision(12)));
  return value?.replace(/T00:00:00Z?$/, "") ?? "";
}

export const time = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const modelName = (model) =>
  model.name ? `${model.name}@${model.version}` : `Model ${model.id.slice(2, 8)}`;

export const datasetName = (dataset) => dataset.name ?? `Dataset ${dataset.id.slice(2, 8)}`;
