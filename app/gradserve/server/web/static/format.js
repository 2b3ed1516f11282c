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

/** Years and codes read badly with separators. */
export function cell(value, digits = 10) {
  if (typeof value === "number") return number(value, digits).replaceAll(",", "");
  return value?.replace(/T00:00:00Z?$/, "") ?? "";
}

export const span = ({ min, max }) => min != null && `${cell(min, 5)} to ${cell(max, 5)}`;

export const time = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const modelName = (model) =>
  model.name ? `${model.name}@${model.version}` : `Model ${model.id.slice(2, 8)}`;

export const datasetName = (dataset) => dataset.name ?? `Dataset ${dataset.id.slice(2, 8)}`;
