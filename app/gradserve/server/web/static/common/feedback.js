// Work that may be refused, and what the server has to say about it.
//
// A problem or a note may carry remedies. `offers` maps a remedy's action to the function that
// takes it on this screen, and each remedy that has one becomes a button.

import { fill, fold, h, row } from "./dom.js";
import { go } from "./navigation.js";
import { reworded } from "./wording.js";

const ROUTINE_NOTES_SHOWN = 3;
const EVERYWHERE = { list: ({ label }) => go(`#/${label.split(" ").at(-1)}`) };

function said(message, offers) {
  const actions = { ...EVERYWHERE, ...offers };
  const offered = (message.remedies ?? []).filter((remedy) => actions[remedy.action]);
  const outcome = h("div");
  const buttons = offered.map((remedy) =>
    button(remedy.label, outcome, () => actions[remedy.action](remedy, message)),
  );
  return [h("span", reworded(message, offered)), row(buttons), outcome];
}

export const problem = (error, offers) => h("div.problem", { role: "alert" }, said(error, offers));

/** Warnings come first and always show. A long run of routine notes is folded. */
export function notes(list, offers) {
  const item = (note) => h(`li.${note.severity}`, said(note, offers));
  const listed = (some) => some.length > 0 && h("ul.notes", some.map(item));
  const warnings = list.filter((note) => note.severity === "warning");
  const routine = list.filter((note) => note.severity !== "warning");
  if (routine.length <= ROUTINE_NOTES_SHOWN) return listed([...warnings, ...routine]);
  return [listed(warnings), fold(`${routine.length} notes on what was decided`, listed(routine))];
}

/** Where the outcome of some work is shown. */
export const outlet = (offers) => h("div.stack", { offers });

/** Runs work that may be refused, and shows the reason in `place`. Returns whether it worked. */
export async function attempt(place, work) {
  try {
    await work();
    return true;
  } catch (error) {
    if (error.name !== "AbortError") fill(place, problem(error, place.offers));
    return false;
  }
}

/** A handler that runs once at a time. It marks its element busy: disabling would drop focus. */
export function handler(place, work) {
  return async (event) => {
    event.preventDefault();
    const source = event.currentTarget;
    if (source.ariaBusy) return;
    source.ariaBusy = "true";
    fill(place);
    const worked = await attempt(place, () => work(event));
    if (!worked) place.firstChild?.scrollIntoView({ block: "nearest" });
    source.ariaBusy = null;
  };
}

export const button = (text, place, work, style = "plain") =>
  h(`button.${style}`, { type: "button", onclick: handler(place, work) }, text);

/** A button that opens the file dialog. */
export function chooser(text, place, work, style = "plain") {
  const files = h("input", { type: "file", hidden: true, ariaLabel: text });
  files.onchange = handler(place, async () => {
    const [file] = files.files;
    files.value = ""; // so that choosing the same file again is a change
    if (file) await work(file);
  });
  return [h(`button.${style}`, { type: "button", onclick: () => files.click() }, text), files];
}
