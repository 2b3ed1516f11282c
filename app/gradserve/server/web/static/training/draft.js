// The options being chosen. They are the form's only state: every control, and the JSON, shows
// them and changes them. What each may be, and its default, comes from the server's own schema.

import { call } from "../common/api.js";
import { recall, remember } from "../common/navigation.js";

let schema;

/** Each option of training, by name. */
export async function optionSchemas() {
  return (schema ??= (await call("openapi.json")).components.schemas.TrainRequest.properties);
}

/** The words that an option may be. */
export const wordsOf = (option) =>
  (option.anyOf ?? [option]).flatMap((shape) => shape.enum ?? shape.const ?? []);

export const same = (a, b) => JSON.stringify(a ?? null) === JSON.stringify(b ?? null);

/** As a remedy's options are added: lists and objects are joined. */
function joined(old, added) {
  if (Array.isArray(added)) return [...new Set([...(old ?? []), ...added])];
  return added?.constructor === Object ? { ...old, ...added } : added;
}

/** It holds only what differs from the defaults, and outlasts Back and a reload. */
export function draftOf(schemas, initial) {
  const listeners = [];
  const unusual = ([name, value]) => value != null && !same(value, schemas[name]?.default);
  const draft = {
    schemas,
    options: {},
    value: (name) => draft.options[name] ?? schemas[name].default,
    watch: (listener) => listeners.push(listener),
    /** `source` is the control that is being typed in, and must be left as it is. */
    replace(options, source) {
      draft.options = Object.fromEntries(Object.entries(options).filter(unusual));
      remember({ options: draft.options });
      for (const listener of listeners) listener(source);
    },
    set: (changes, source) => draft.replace({ ...draft.options, ...changes }, source),
    add(options) {
      const each = ([name, value]) => [name, joined(draft.options[name], value)];
      draft.set(Object.fromEntries(Object.entries(options).map(each)));
    },
  };
  draft.replace(recall().options ?? initial);
  return draft;
}

/** Ties a text field to the draft. `write` turns its text into changes. */
export function bound(draft, control, read, write) {
  draft.watch((source) => source !== control && (control.value = read() ?? ""));
  control.oninput = () => draft.set(write(control.value.trim()), control);
  return control;
}

const OTHER = "other";

/** Shows pairs of a value and its text in a menu. A value that none of them has still shows. */
export function showChoices(menu, choices, value, otherwise = "As in the JSON options") {
  const place = choices.findIndex(([own]) => same(own, value));
  const entries = choices.map(([own, text]) => [JSON.stringify(own), text]);
  if (place < 0) entries.push([OTHER, otherwise]);
  if (!same(entries, menu.entries)) {
    menu.replaceChildren(...entries.map(([key, text]) => new Option(text, key)));
    menu.entries = entries;
  }
  menu.selectedIndex = place < 0 ? choices.length : place;
}

export function onChoice(menu, choose) {
  menu.onchange = () => menu.value !== OTHER && choose(JSON.parse(menu.value));
  return menu;
}
