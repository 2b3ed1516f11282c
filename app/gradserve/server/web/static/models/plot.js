// A plot from the server, drawn at the width that it is shown at so that its text stays legible.

import { currentVisit, path, request } from "../common/api.js";
import { fill, h, save } from "../common/dom.js";
import { problem } from "../common/feedback.js";

/** `redraw(query)` fetches it again. Calls that come while it is loading merge into one. */
export function plot(model, kind, description, query = {}) {
  const visit = currentVisit();
  const image = h("img", { alt: description });
  const frame = h("div.frame", h("p.muted", "Drawing…"));
  const download = h(
    "button.quiet",
    { type: "button", hidden: true, ariaLabel: `Save the ${kind} plot` },
    "Save SVG",
  );
  let [width, loading, outdated] = [0, false, false];

  async function load() {
    const given = Object.entries({ ...query, width }).filter(([, value]) => value);
    const response = await request(path`models/${model.id}/plots/${kind}.svg`, { query: given });
    const blob = await response.blob();
    URL.revokeObjectURL(image.src);
    image.src = URL.createObjectURL(blob);
    await image.decode();
    Object.assign(download, { hidden: false, onclick: () => save(blob, `${kind}.svg`) });
    if (!image.isConnected) fill(frame, image);
  }

  async function redraw(changes) {
    [query, outdated] = [{ ...query, ...changes }, true];
    if (loading || !width) return;
    for (loading = true; outdated && !visit.aborted;) {
      outdated = false;
      await load().catch((error) => {
        const waiting = error.code === "model_not_ready" && "Descent has taken no step.";
        const calm = waiting || (error.code === "nothing_to_plot" && error.message);
        fill(frame, calm ? h("p.muted", calm) : problem(error));
        download.hidden = true;
      });
    }
    loading = false;
  }

  const observer = new ResizeObserver(() => {
    const wanted = Math.min(Math.max(frame.clientWidth, 280), 1600);
    if (!frame.clientWidth || Math.abs(wanted - width) < 40) return;
    width = wanted;
    redraw();
  });
  observer.observe(frame);
  visit.addEventListener("abort", () => {
    observer.disconnect();
    URL.revokeObjectURL(image.src);
  });
  return { element: h("figure", frame, h("figcaption", h("span", description), download)), redraw };
}
