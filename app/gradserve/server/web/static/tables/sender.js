// Sending a file. It stays at hand, so other options never mean finding it again.

import { currentVisit } from "../common/api.js";
import { fill, fold, h, notice, row, submit, working } from "../common/dom.js";
import { chooser, handler, outlet, problem } from "../common/feedback.js";

/**
 * `work(file, query)` sends it with the options of `reading`, and returns what to show. If the view
 * has been left by then, that shows as a notice, so the request must be a lasting one.
 */
export function sender(reading, work, { file, title = "Reading options", offers } = {}) {
  const visit = currentVisit();
  const outcome = outlet({ read: ask, ...offers });
  const again = row();
  const form = h("form.stack", reading.element, again);
  const options = fold(title, form);
  form.onsubmit = handler(outcome, () => file && send());
  if (file) offerAgain();

  function offerAgain() {
    fill(again, submit(`Read ${file.name} again`));
  }

  /** Takes the user to the options that a remedy leaves to them. */
  function ask({ choose }) {
    options.open = true;
    const controls = choose.map((name) => reading.controls.get(name)).filter(Boolean);
    for (const control of reading.controls.values()) {
      control.classList.toggle("asked", controls.includes(control));
    }
    controls[0]?.focus();
    form.scrollIntoView({ block: "nearest" });
  }

  async function send(chosen = file) {
    file = chosen;
    offerAgain();
    const query = reading.query();
    fill(outcome, working(`Reading ${file.name}…`));
    const sending = new AbortController();
    const { signal } = sending;
    let away;
    const left = () => (away = notice(`Still reading ${file.name}…`));
    visit.addEventListener("abort", left, { signal });
    addEventListener("beforeunload", (event) => event.preventDefault(), { signal });
    try {
      const result = await work(file, query);
      if (!visit.aborted) fill(outcome, result);
      else if (result) notice(result);
    } catch (error) {
      if (!visit.aborted) throw error;
      notice(`${file.name} was not read.`, problem(error));
    } finally {
      sending.abort();
      away?.remove();
    }
  }

  const choose = (text, style) => chooser(text, outcome, send, style);
  return { send, ask, choose, outcome, options, again };
}
