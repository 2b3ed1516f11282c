// What models and datasets have in common: a status, and a way to end.

import { call, path, request, running } from "./api.js";
import { badge } from "./dom.js";
import { button } from "./feedback.js";
import { datasetName, modelName } from "./format.js";
import { refresh } from "./navigation.js";

export function statusOf(job) {
  if (job.error?.code === "diverged") return badge("diverged", "failed");
  if (job.status === "ready" && job.notes.some((note) => note.code === "not_converged"))
    return badge("not converged", "warning");
  return badge(job.status, running(job) ? "running" : job.status);
}

/** A version of null unpins. */
export const pin = (name, version) =>
  call(path`names/${name}`, { method: "PUT", json: { version } }).then(refresh);

/** Cancel while it runs, and delete after. `kind` is "models" or "datasets". */
export function ending(kind, job, outcome, afterDelete = refresh) {
  const address = path`${kind}/${job.id}`;
  const [name, effect] =
    kind === "models"
      ? [modelName(job), "It will stop answering predictions."]
      : [datasetName(job), "Models trained on it keep predicting."];
  const cancel = () => request(`${address}/cancel`, { method: "POST" }).then(refresh);
  const remove = async () => {
    if (!confirm(`Delete ${name}? ${effect}`)) return;
    outcome.offers = { unpin: () => pin(job.name, null) };
    await request(address, { method: "DELETE" });
    afterDelete();
  };
  const control = running(job)
    ? button("Cancel", outcome, cancel)
    : button("Delete", outcome, remove, "danger");
  control.ariaLabel = `${control.textContent} ${name}`;
  return control;
}
