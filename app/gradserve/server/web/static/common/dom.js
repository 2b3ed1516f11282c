// Building elements. Text only ever enters the page as text nodes, never as markup.

/** `h("p.muted", {title}, "text", child)`. Children that are null, false or "" are skipped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  return Object.assign(fill(element, rest), properties);
}

export function fill(element, ...children) {
  const wanted = (child) => child != null && child !== false && child !== "";
  element.replaceChildren(...children.flat(Infinity).filter(wanted));
  return element;
}

export const link = (href, ...children) => h("a", { href }, children);

export const card = (title, ...children) => h("section.card", title && h("h2", title), children);

export const field = (text, control, hint) =>
  h("label.field", h("span", text), control, hint && h("small", hint));

export const input = (properties) =>
  h("input", { autocomplete: "off", spellcheck: false, ...properties });

/** Choices are pairs of value and text. */
export function select(choices, chosen) {
  const options = choices.map(([value, text]) => new Option(text, value, false, value === chosen));
  return h("select", options);
}

export const fold = (title, ...children) => h("details", h("summary", title), children);

/** A heading that ends in "#" marks a column of numbers. */
export function table(name, headings, rows) {
  const numeric = headings.map((heading) => heading.endsWith("#"));
  const cell = (tag, content, place) => h(numeric[place] ? `${tag}.number` : tag, content);
  const head = h(
    "tr",
    headings.map((text, place) => cell("th", text.replace(/#$/, ""), place)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      row.map((content, place) => cell("td", content, place)),
    ),
  );
  // It scrolls, so the keyboard must be able to reach it.
  const scroller = { tabIndex: 0, role: "region", ariaLabel: name };
  return h("div.scroller", scroller, h("table", h("thead", head), h("tbody", body)));
}

export const badge = (text, tone = text) => h(`span.badge.${tone}`, text);

export const submit = (text) => h("button.primary", { type: "submit" }, text);

export function command(text) {
  const code = h("code", text);
  const copy = h("button.plain", { type: "button", ariaLive: "polite" }, "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(code);
    // Browsers offer the clipboard only on HTTPS and localhost.
    copy.textContent = await Promise.resolve()
      .then(() => navigator.clipboard.writeText(text))
      .then(
        () => "Copied",
        () => "Selected",
      );
  };
  return h("div.command", h("pre", { tabIndex: 0 }, code), copy);
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function heading(title, marks, about, actions) {
  document.title = `${title} · gradserve`;
  return h(
    "div.heading",
    h("div", h("div.title", h("h1", title), marks), about && h("p.muted", about)),
    h("div.actions", actions),
  );
}

export const fields = (...children) => h("div.fields", children);

export const row = (...children) => h("div.actions", children);

export function toggle(text, hint) {
  const box = h("input", { type: "checkbox" });
  return [box, h("label.toggle", box, h("span", text, hint && h("small", hint)))];
}

export const working = (text) => [h("p.muted", { role: "status" }, text), h("progress")];

/** A line above every view, which stays until it is dismissed or removed. */
export function notice(...children) {
  const dismiss = h("button.quiet", { type: "button", onclick: () => line.remove() }, "Dismiss");
  const line = h("div.notice", h("div", children), dismiss);
  document.querySelector("#notices").append(line);
  return line;
}
