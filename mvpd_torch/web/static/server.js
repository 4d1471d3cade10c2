// Talking to the server, and saying what to do when it is gone.

const LOST = "The server does not answer. Start it again, and keep this tab open. Every accepted take is safe.";
const LOCKED =
  "The server was restarted. Open the new address that it printed in another tab, and then come back here.";
const HEARTBEAT_MS = 4000;

/** A request that failed. `ask` may name a part of the form that has to be shown. */
export class Fault extends Error {
  constructor(message, ask) {
    super(message);
    this.ask = ask;
  }
}

/** Show a message in this element, or hide the element if there is none. */
export function tell(element, message) {
  if (element.textContent !== (message ?? "")) element.textContent = message ?? "";
  element.hidden = !message;
}

const banner = document.getElementById("connection");

export function isLost() {
  return !banner.hidden;
}

/** `fetch` that throws a Fault unless all went well. */
export async function request(address, options) {
  const response = await fetch(address, options).catch(() => null);
  const trouble = !response ? LOST : response.status === 401 ? LOCKED : null;
  tell(banner, trouble);
  if (trouble) throw new Fault(trouble);
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Fault(answer.detail ?? "The server could not do that. Try again.", answer.ask);
}

export async function fetchPage(address) {
  return new DOMParser().parseFromString(await (await request(address)).text(), "text/html");
}

export function watchConnection() {
  setInterval(() => request("/alive").catch(() => {}), HEARTBEAT_MS);
}
