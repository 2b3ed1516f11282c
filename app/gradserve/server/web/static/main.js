// Chooses the view from the address, and asks for the key when the server wants one.

import { datasetsView, modelsView, versionsView } from "./lists.js";
import { modelView } from "./models/model.js";
import { key, leave, setKey } from "./common/api.js";
import { card, field, fill, h, heading, input, link, notice, submit } from "./common/dom.js";
import { problem } from "./common/feedback.js";
import { datasetView } from "./tables/dataset.js";
import { startView } from "./tables/start.js";

const VIEWS = new Map([
  ["", startView],
  ["datasets", datasetsView],
  ["datasets/", datasetView],
  ["models", modelsView],
  ["models/", modelView],
  ["names/", versionsView],
]);

const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");

async function show({ moved }) {
  const signal = leave();
  const [route, query] = location.hash.slice(2).split("?");
  const [section, id] = route.split("/");
  signOut.hidden = !key();
  for (const tab of document.querySelectorAll("nav a[href^='#']")) {
    tab.ariaCurrent = tab.getAttribute("href") === `#/${section}` ? "page" : null;
  }
  let content;
  try {
    const view = VIEWS.get(id ? `${section}/` : section);
    if (!view) throw new Error("There is no such page.");
    content = await view(id && decodeURIComponent(id), new URLSearchParams(query));
  } catch (error) {
    if (signal.aborted) return;
    const title = heading(error.status === 404 ? "Not found" : "This page cannot be shown");
    content = [title, problem(error), h("p", link("#/", "Start with a table"))];
  }
  if (signal.aborted) return;
  fill(main, content);
  if (moved) scrollTo(0, 0);
  if (document.activeElement === document.body || moved) main.focus({ preventScroll: true });
}

function signIn({ detail }) {
  leave();
  const refusal = detail.code === "key_needed" ? "That key was not accepted." : detail.detail;
  const outcome = h("div", key() && problem({ detail: refusal }));
  setKey(null);
  signOut.hidden = true;
  const secret = input({ type: "password", required: true, autocomplete: "current-password" });
  secret.pattern = "[ -~]+"; // all that a header can carry
  const onsubmit = (event) => {
    event.preventDefault();
    setKey(secret.value.trim());
    show({ moved: true });
  };
  const hint = "GRADSERVE_API_KEY, or the key that the server made at its first start.";
  const form = h(
    "form.stack",
    { onsubmit },
    field("API key", secret, hint),
    outcome,
    submit("Sign in"),
  );
  fill(
    main,
    h(
      "div.narrow",
      heading("Sign in", null, "This tab keeps the key until it closes."),
      card(null, form),
    ),
  );
  secret.focus();
}

let waitingNotice;

function showWaiting({ detail: waiting }) {
  if (waiting) waitingNotice ??= notice("The server does not answer. Trying again…");
  else waitingNotice = waitingNotice?.remove();
}

signOut.onclick = () => {
  setKey(null);
  show({ moved: true });
};
addEventListener("keyneeded", signIn);
addEventListener("hashchange", () => show({ moved: true }));
addEventListener("waiting", showWaiting);
addEventListener("show", ({ detail }) => show(detail));
show({ moved: false });
