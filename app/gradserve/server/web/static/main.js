// Chooses the view from the address, and asks for the key when the server wants one.

import { key, leave, setKey } from "./api.js";
import { datasetView } from "./dataset.js";
import { card, field, fill, h, heading, input, link, problem, submit } from "./dom.js";
import { datasetsView, modelsView, versionsView } from "./lists.js";
import { modelView } from "./model.js";
import { startView } from "./start.js";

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
    const title = heading("This page cannot be shown");
    content = [title, problem(error.message), h("p", link("#/models", "See all models"))];
  }
  if (signal.aborted) return;
  fill(main, content);
  if (moved) scrollTo(0, 0);
  if (document.activeElement === document.body || moved) main.focus({ preventScroll: true });
}

function signIn({ detail }) {
  leave();
  const refusal = detail.code === "key_needed" ? "That key was not accepted." : detail.detail;
  const outcome = h("div", key() && problem(refusal));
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

signOut.onclick = () => {
  setKey(null);
  show({ moved: true });
};
addEventListener("keyneeded", signIn);
addEventListener("hashchange", () => show({ moved: true }));
addEventListener("refresh", () => show({ moved: false }));
show({ moved: false });
