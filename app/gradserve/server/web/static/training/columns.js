// The table of columns, with the use that training will make of each.

import { h, table } from "../common/dom.js";
import { number, sentence, span } from "../common/format.js";
import { reworded } from "../common/wording.js";
import { onChoice, same, showChoices } from "./draft.js";
import { kept, LEFT_OUT, useOf, withUse } from "./uses.js";

const PLAIN = { number: "As it is", category: "A term per level", date: "As a trend" };
const OTHERS = {
  number: [
    [{ log: true }, "Its logarithm"],
    [{ polynomial: 2 }, "With its square"],
    [{ polynomial: 3 }, "Up to its cube"],
    [{ splines: true }, "As a smooth curve"],
    [{ categorical: true }, "As a category"],
    [{ weights: true }, "As row weights"],
    [{ exposure: true }, "As the exposure"],
  ],
  category: [[{ pooled: true }, "Levels pooled"]],
  date: [
    [{ date_parts: ["month"] }, "Trend and month"],
    [{ date_parts: ["weekday"] }, "Trend and weekday"],
    [{ date_parts: ["hour"] }, "Trend and hour"],
    [{ splines: true }, "As a smooth curve"],
  ],
};

/** `show(plan)` sets each column's control to what the server says will happen. */
export function columnTable(columns, draft) {
  const uses = columns.map((column) => useControl(column, draft));
  const cells = (column, place) => [
    h("span.name", column.name),
    column.type,
    values(column),
    number(column.missing),
    uses[place].element,
  ];
  return {
    element: table("Columns", ["Column", "Type", "Values", "Blanks#", "Use"], columns.map(cells)),
    show(plan) {
      const [features, pooled] = [new Set(plan.features), new Set(plan.pooled)];
      const reasons = new Map(Object.entries(plan.reasons));
      columns.forEach(({ name }, place) =>
        uses[place].show(features.has(name), pooled.has(name), reasons.get(name)),
      );
    },
  };
}

function useControl(column, draft) {
  const { name, type } = column;
  const choose = (use) => draft.replace(withUse(draft.options, name, use));
  const menu = onChoice(h("select", { ariaLabel: `Use of ${name}` }), choose);
  const why = h("small");
  const known = ([use]) => Object.keys(use).every((option) => option in draft.schemas);

  function show(isFeature, isPooled, reason) {
    const use = useOf(draft.options, name);
    why.textContent = reason && !isFeature ? sentence(`left out: ${reason}`) : "";
    if (isPooled && !use.pooled) why.textContent = "Pooled, since it has so many levels.";
    if (name === draft.options.target) {
      const logged = type === "number" ? [[{ log: true }, "Target, its logarithm"]] : [];
      return showChoices(menu, [[{}, "Target"], ...logged], use);
    }
    const plain = reason || same(use, kept(column)) ? kept(column) : {};
    const choices = column.problem
      ? [
          [{}, "Cannot be read"],
          [{ categorical: true }, "As a category"],
        ]
      : [
          [plain, draft.options.auto_terms && same(plain, {}) ? "Found for you" : PLAIN[type]],
          ...OTHERS[type].filter(known),
        ];
    const shown = same(use, {}) ? (isFeature ? plain : LEFT_OUT) : use;
    showChoices(menu, [...choices, [LEFT_OUT, "Leave out"]], shown, inWords(use));
  }

  return { element: h("div", menu, why), show };
}

/** For a use that only the JSON, or a search, can have made. */
function inWords({ log, polynomial, splines, pooled, date_parts, blank_marks }) {
  const words = [
    log && "log",
    polynomial && `powers to ${polynomial}`,
    splines && "curve",
    pooled && "pooled",
    date_parts,
    blank_marks && "blanks marked",
  ];
  return `Set: ${words.flat().filter(Boolean).join(", ") || "see the JSON"}`;
}

function values(column) {
  if (column.problem) return h("span.trouble", reworded({ message: column.problem }));
  if (!column.levels) return span(column) || "–";
  const shown = column.levels.slice(0, 4).map((level) => level.value);
  const more = column.distinct - shown.length;
  return h("span.name", shown.join(", "), more > 0 && h("span.muted", ` and ${number(more)} more`));
}
