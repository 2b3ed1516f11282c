// The controls for how a file is read.

import { field, fields, h, input, select } from "../common/dom.js";
import { LABELS } from "../common/wording.js";

const DETECT = ["", "Detect"];
const SEPARATORS = [DETECT, [",", "Comma"], [";", "Semicolon"], ["tab", "Tab"], ["|", "Bar"]];

/** A comma between two digits is a decimal mark: `-999,0` is one value. */
const items = (text) =>
  text
    .split(/;|,(?!\d)|(?<!\d),/)
    .map((item) => item.trim())
    .filter(Boolean);

function typeOf(item) {
  const [, column, type] = /^(.+?)\s*:\s*(\w+)$/.exec(item) ?? [];
  if (!column) throw new Error(`Under “${LABELS.types}”, write “${item}” as in zip: category.`);
  return [column, type.toLowerCase()];
}

const ENCODERS = {
  missing_values: (text) => JSON.stringify(items(text)),
  types: (text) => JSON.stringify(Object.fromEntries(items(text).map(typeOf))),
};

/** `typed` is what an earlier `typed()` gave. A model knows its types, so it may do `without`. */
export function readingOptions(typed = {}, without = []) {
  const text = () => input({ placeholder: "Detect" });
  const blanks = h("span", "Such as -999, unknown");
  const all = [
    ["separator", select(SEPARATORS)],
    ["decimal", select([DETECT, [".", "Point"], [",", "Comma"]])],
    ["header", select([DETECT, ["true", "Names the columns"], ["false", "Is data"]])],
    ["header_row", text()],
    [
      "keep_totals",
      select([
        ["", "Leave them out"],
        ["true", "Are data"],
      ]),
    ],
    ["encoding", text(), "Such as cp1250"],
    ["date_format", text(), "Such as %d/%m/%Y"],
    ["sheet", text(), "Of a workbook"],
    ["missing_values", input(), blanks],
    ["types", text(), "Such as zip: category"],
  ].filter(([name]) => !without.includes(name));
  const controls = new Map(all);
  for (const [name, control] of controls) control.value = typed[name] ?? "";
  controls.get("missing_values").oninput = ({ target }) => {
    blanks.textContent = `Blank: ${items(target.value).join(" · ") || "nothing more"}`;
  };
  const filled = () =>
    all.map(([name, control]) => [name, control.value.trim()]).filter(([, value]) => value);
  return {
    element: fields(all.map(([name, ...about]) => field(LABELS[name], ...about))),
    controls,
    typed: () => Object.fromEntries(filled()),
    query: () => filled().map(([name, value]) => [name, ENCODERS[name]?.(value) ?? value]),
  };
}
