// Moving between views. What a view remembers lives in the browser's history, so that Back and a
// reload both find it, and a fresh visit does not.

const show = (moved) => dispatchEvent(new CustomEvent("show", { detail: { moved } }));

export function go(hash, memory = null) {
  history.pushState(memory, "", hash);
  show(true);
}

/** As `go`, from a view that there is no point in coming back to. */
export function goInstead(hash, memory = null) {
  history.replaceState(memory, "", hash);
  show(true);
}

/** Draws the current view again, as it now is on the server. */
export const refresh = () => show(false);

export const recall = () => history.state ?? {};

export const remember = (changes, hash) =>
  history.replaceState({ ...recall(), ...changes }, "", hash);
