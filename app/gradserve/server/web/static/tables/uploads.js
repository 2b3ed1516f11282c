// Making a dataset of a file, and reading that file again in place of it.

import { call, currentVisit, path, request, unlessGone } from "../common/api.js";
import { card, fill, h, link, row } from "../common/dom.js";
import { attempt, button } from "../common/feedback.js";
import { datasetName } from "../common/format.js";
import { go, goInstead, recall } from "../common/navigation.js";
import { readingOptions } from "./reading.js";
import { sender } from "./sender.js";

const sources = new Map(); // by dataset: the file that this tab made it of, and how it was read
export const successors = new Map(); // by dataset: the one that took its place

/** `arrive` leads to the new dataset, unless the view has been left. `made` is always awaited. */
function uploader(reading, { arrive, made, query: more = [], ...settings }) {
  const visit = currentVisit();
  async function upload(file, query) {
    const source = { file, typed: reading.typed() };
    const dataset = await call("datasets", { file, query: [...query, ...more], lasting: true });
    sources.set(dataset.id, source);
    await made?.(dataset);
    const hash = path`#/datasets/${dataset.id}`;
    if (visit.aborted) return [`${file.name} has been read. `, link(hash, "Train on it")];
    // The query and the memory hold the form's choices, which carry over.
    arrive(hash + (/\?.*/.exec(location.hash)?.[0] ?? ""), recall());
  }
  return sender(reading, upload, settings);
}

export function dropCard(example) {
  const files = uploader(readingOptions(), { arrive: go });
  const takeExample = async () =>
    files.send(new File([await (await request(`static/${example}`)).blob()], example));
  const zone = h(
    "div.dropzone",
    h("h2", "Drop a table here"),
    h("p.muted", "CSV, Excel, Parquet or JSON, with a row for each observation"),
    row(
      files.choose("Choose a file", "primary"),
      example && button("Take the example", files.outcome, takeExample),
    ),
    files.outcome,
  );
  function take(dropped) {
    if (dropped.length === 1) return files.send(dropped[0]);
    const choices = dropped.map((file) => button(file.name, files.outcome, () => files.send(file)));
    fill(files.outcome, h("p", "A dataset is made of one file. Which one?"), row(choices));
  }
  // On the whole window, since a file that just misses the zone must not replace the page.
  const listen = (name, over, then) => {
    const listener = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", over);
      then?.(event);
    };
    addEventListener(name, listener, { signal: currentVisit() });
  };
  listen("dragover", true);
  listen("dragleave", false);
  listen("drop", false, (event) =>
    attempt(files.outcome, () => take([...event.dataTransfer.files])),
  );
  return card(null, zone, files.options);
}

/** Makes the dataset that replaces this one. */
export function rereader(dataset) {
  const source = sources.get(dataset.id);
  async function replace(next) {
    // Another file may be another table, and nothing could bring this one back.
    if (
      !source &&
      !confirm(`Delete the earlier ${datasetName(dataset)}, now that it is read anew?`)
    )
      return;
    const address = path`datasets/${dataset.id}`;
    await request(address, { method: "DELETE", lasting: true }).catch(unlessGone).catch(inUse);
    successors.set(dataset.id, next.id);
  }
  const files = uploader(readingOptions(source?.typed), {
    arrive: goInstead,
    made: replace,
    query: dataset.appended_to ? [["append_to", dataset.appended_to]] : [],
    file: source?.file,
    title: `Read the ${dataset.appended_to ? "added rows" : "file"} in another way`,
  });
  if (!source) fill(files.again, files.choose("Choose the file again", "primary"));
  files.options.append(h("p.hint", "That replaces this dataset. Its models keep predicting."));
  return files;
}

/** Makes a dataset of this one's rows and a file's. */
export const appender = ({ id }) =>
  uploader(readingOptions({}, ["types"]), { arrive: go, query: [["append_to", id]] });

/** A dataset that a job still needs stays. */
function inUse(error) {
  if (error.code !== "dataset_in_use") throw error;
}
