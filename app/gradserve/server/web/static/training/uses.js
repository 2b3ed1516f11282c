// A column's use is the options that name it, such as { log: true, polynomial: 2 }.

const LISTS = ["exclude", "log", "categorical", "splines", "pooled", "no_trend", "blank_marks"];
const MAPS = ["polynomial", "date_parts", "knots"];
const SINGLES = ["weights", "exposure", "offset"];

export const LEFT_OUT = { exclude: true };

/** A use that changes nothing, but names the column, so that no rule leaves it out. */
export const kept = ({ type }) => (type === "category" ? { categorical: true } : { polynomial: 1 });

/** The column of an entry such as `hour(sold)`. */
const partOf = (entry) => /^(?:month|weekday|hour|blank)\((.*)\)$/s.exec(entry)?.[1];

// The JSON may hold anything, which is the server's to refuse.
const listOf = (value) => [value ?? []].flat();

export function useOf(options, name) {
  const mapped = MAPS.filter((option) => Object.hasOwn(options[option] ?? {}, name));
  return Object.fromEntries([
    ...LISTS.filter((option) => listOf(options[option]).includes(name)).map((option) => [
      option,
      true,
    ]),
    ...mapped.map((option) => [option, options[option][name]]),
    ...SINGLES.filter((option) => options[option] === name).map((option) => [option, true]),
  ]);
}

/** The options with this use of a column in place of any other. */
export function withUse(options, name, use) {
  const changed = { ...options };
  const isOther = (entry) => entry !== name && partOf(entry) !== name;
  const others = (entries) => listOf(entries).filter(isOther);
  const without = (map, keep = isOther) => Object.entries(map ?? {}).filter(([key]) => keep(key));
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
    changed.interactions &&= listOf(options.interactions).filter((own) =>
      listOf(own).every(isOther),
    );
    changed.bounds &&= Object.fromEntries(without(options.bounds));
    changed.knots &&= Object.fromEntries(
      without(changed.knots, (pair) => pair.split(":").every(isOther)),
    );
  } else if (options.features && !options.features.includes(name)) {
    changed.features = [...options.features, name];
  }
  return changed;
}

const orNothing = (list) => (list.length ? list : undefined);

/** Of a feature's uses, a target keeps only its logarithm. What suited the old one goes. */
export const withTarget = (options, name) =>
  withUse({ ...options, target: name, positive: null, non_negative: null }, name, {
    log: useOf(options, name).log,
  });

/** The options without the columns that are not among `names`. */
export function within(options, names) {
  const named = [
    ...[...LISTS, ...SINGLES, "features", "interactions"].flatMap((option) =>
      listOf(options[option]).flat(),
    ),
    ...["polynomial", "date_parts"].flatMap((option) => Object.keys(options[option] ?? {})),
  ];
  const absent = named.filter((name) => !names.includes(name) && !names.includes(partOf(name)));
  const leftOut = absent.reduce(
    (rest, name) => withUse(rest, partOf(name) ?? name, LEFT_OUT),
    options,
  );
  return { ...leftOut, exclude: listOf(leftOut.exclude).filter((name) => names.includes(name)) };
}
