// A column's use is the options that name it, such as { log: true, polynomial: 2 }.

const LISTS = ["exclude", "log", "categorical", "splines", "pooled"];
const MAPS = ["polynomial", "date_parts"];
const SINGLES = ["weights", "exposure", "offset"];

export const LEFT_OUT = { exclude: true };

/** A use that changes nothing, but names the column, so that no rule leaves it out. */
export const kept = ({ type }) => (type === "category" ? { categorical: true } : { polynomial: 1 });

export function useOf(options, name) {
  const mapped = MAPS.filter((option) => Object.hasOwn(options[option] ?? {}, name));
  return Object.fromEntries([
    ...LISTS.filter((option) => options[option]?.includes?.(name)).map((option) => [option, true]),
    ...mapped.map((option) => [option, options[option][name]]),
    ...SINGLES.filter((option) => options[option] === name).map((option) => [option, true]),
  ]);
}

/** The options with this use of a column in place of any other. */
export function withUse(options, name, use) {
  const changed = { ...options };
  const others = (names) => (names ?? []).filter((other) => other !== name);
  const without = (map) => Object.entries(map ?? {}).filter(([other]) => other !== name);
  for (const option of LISTS) {
    changed[option] = orNothing([...others(options[option]), ...(use[option] ? [name] : [])]);
  }
  for (const option of MAPS) {
    const entries = [...without(options[option]), ...(use[option] ? [[name, use[option]]] : [])];
    changed[option] = orNothing(entries) && Object.fromEntries(entries);
  }
  for (const option of SINGLES) {
    if (use[option] || options[option] === name) changed[option] = use[option] && name;
  }
  if (name === options.target || ["exclude", ...SINGLES].some((option) => use[option])) {
    changed.features &&= others(options.features);
    changed.interactions &&= options.interactions.filter((names) => !names.includes(name));
    changed.bounds &&= Object.fromEntries(without(options.bounds));
  } else if (options.features && !options.features.includes(name)) {
    changed.features = [...options.features, name];
  }
  return changed;
}

const orNothing = (list) => (list.length ? list : undefined);

/** Of a feature's uses, only its logarithm means something for a target. */
export const withTarget = (options, name) =>
  withUse({ ...options, target: name }, name, { log: useOf(options, name).log });

/** The options without the columns that are not among `names`. */
export function within(options, names) {
  const named = [
    ...[...LISTS, ...SINGLES, "features"].flatMap((option) => options[option] ?? []),
    ...MAPS.flatMap((option) => Object.keys(options[option] ?? {})),
    ...(options.interactions ?? []).flat(),
  ];
  const forget = (rest, name) => withUse(withUse(rest, name, LEFT_OUT), name, {});
  const rest = named.filter((name) => !names.includes(name)).reduce(forget, options);
  return { ...rest, features: rest.features?.filter((name) => names.includes(name)) };
}
