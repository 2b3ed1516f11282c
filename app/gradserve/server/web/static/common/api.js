// Every request that the page makes. Paths are relative, so a proxy may add a prefix.

const KEY = "gradserve-key";
let visit = new AbortController();

export const key = () => sessionStorage.getItem(KEY);

export function setKey(value) {
  if (value) sessionStorage.setItem(KEY, value);
  else sessionStorage.removeItem(KEY);
}

/** Stops the requests of the view that is being left. Returns the next view's signal. */
export function leave() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

export const currentVisit = () => visit.signal;

/** A template tag: what is put into the path is escaped. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function withQuery(address, query = {}) {
  const text = new URLSearchParams(query).toString();
  return text ? `${address}?${text}` : address;
}

/** A GET waits for a server that is away. A `lasting` request goes on when the view is left. */
export async function request(address, { method, query, json, file, lasting } = {}) {
  const headers = {};
  let body;
  if (key()) headers.Authorization = `Bearer ${key()}`;
  if (json) [body, headers["Content-Type"]] = [JSON.stringify(json), "application/json"];
  if (file) (body = new FormData()).append("file", file);
  method ??= body ? "POST" : "GET";
  const signal = lasting ? null : visit.signal;
  for (;;) {
    const sent = fetch(withQuery(address, query), { method, headers, body, signal });
    const response = await sent.catch(() => null);
    const refusal = !response?.ok && (await refusalOf(response));
    signal?.throwIfAborted();
    const waiting = method === "GET" && Boolean(refusal.away);
    dispatchEvent(new CustomEvent("waiting", { detail: waiting }));
    if (!refusal) return response;
    if (!waiting) throw refusal;
    await pause(1000);
  }
}

async function refusalOf(response) {
  if (!response) {
    const message = "The server did not answer. Check that it is running, then try again.";
    return Object.assign(new Error(message), { away: true });
  }
  const { status } = response;
  const { code, detail, remedies } = await response.json().catch(() => ({}));
  if (code === "key_needed" || code === "predict_only") {
    dispatchEvent(new CustomEvent("keyneeded", { detail: { code, detail } }));
  }
  // With no code, it is a proxy that answers.
  const away = code ? code === "database_unavailable" : status >= 502;
  const error = new Error(detail ?? `The server answered with status ${status}.`);
  return Object.assign(error, { status, code, remedies, away });
}

/** For `catch`: what has been deleted becomes undefined. */
export function unlessGone(error) {
  if (error.status !== 404) throw error;
}

export const call = async (address, options) => (await request(address, options)).json();

/** Server-sent events in batches, until they end or break off. EventSource cannot send a key. */
export async function* events(address) {
  const reader = (await request(address)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read().catch(() => ({ done: true }))).done;) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    yield blocks
      .map((block) => /^event: ([^\n]*)\ndata: ([^\n]*)/.exec(block))
      .filter(Boolean)
      .map(([, name, data]) => ({ name, data: JSON.parse(data) }));
  }
}

/** Rejects if the view is left meanwhile, which ends whatever loop is waiting. */
export async function pause(milliseconds) {
  const { signal } = visit;
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}

export const running = (job) => ["queued", "training", "importing"].includes(job.status);

/** The same request as a line for a POSIX shell. The key itself is never shown. */
export function curl(address, { query, json } = {}) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const words = ["curl", quoted(new URL(withQuery(address, query), document.baseURI).href)];
  if (key()) words.push('-H "Authorization: Bearer $GRADSERVE_API_KEY"');
  if (json) words.push("-H 'Content-Type: application/json' -d", quoted(JSON.stringify(json)));
  return words.join(" ");
}
