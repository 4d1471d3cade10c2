// Sending a recording, and showing the gate's verdict. One that could not be sent stays in the page.

import { refresh } from "./refresh.js";
import { request } from "./server.js";

const MAX_BYTES = 500e6;
const address = document.getElementById("kinds").dataset.takes;
const unsent = new Set();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Remove the verdicts on earlier recordings, except those that still wait to be sent. */
export function clearVerdicts(outcome) {
  for (const box of [...outcome.children].filter((child) => !unsent.has(child))) box.remove();
}

/** `name` heads the verdict. Without a `kind`, the server finds what the file holds. */
export async function upload(outcome, file, name, kind, device) {
  const box = outcome.appendChild(document.createElement("div"));
  const show = (style, heading, ...more) => {
    box.className = `box ${style}`;
    box.replaceChildren(element("p", {}, element("b", {}, heading)), ...more);
  };
  const paragraphs = (texts) => texts.map((text) => element("p", {}, text));
  const button = (text, onclick) => element("button", { type: "button", onclick }, text);
  const discard = () => {
    unsent.delete(box);
    box.remove();
  };

  async function send() {
    const body = new FormData();
    for (const [field, value] of Object.entries({ files: file, kind, device })) body.append(field, value);
    show("", `Checking ${name}…`);
    unsent.add(box);
    try {
      const { kinds, seconds, reasons } = await (await request(address, { method: "POST", body })).json();
      unsent.delete(box);
      if (!kinds.length) {
        const player = element("audio", { controls: true, src: URL.createObjectURL(file), ariaLabel: name });
        return show("refused", `Refused ${name}`, ...paragraphs(reasons), ...(device ? [player] : []));
      }
      const heading = `Accepted and saved ${name}, with ${seconds.toFixed(1)} s of voice`;
      await refresh().catch(() => {});
      show(reasons.length ? "caution" : "accepted", heading, ...paragraphs(reasons));
    } catch (error) {
      const save = element("a", { href: URL.createObjectURL(file), download: file.name }, "Save it as a file");
      const actions = element("p", { className: "actions" }, button("Send it again", send), button("Discard", discard));
      if (device) actions.append(save);
      show("refused", `Could not save ${name}`, ...paragraphs([error.message]), actions);
    }
  }

  if (file.size <= MAX_BYTES) return send();
  show("refused", `Refused ${name}`, ...paragraphs([`The limit is ${MAX_BYTES / 1e6} MB; cut out the vowel.`]));
}

addEventListener("beforeunload", (event) => {
  if (unsent.size || document.querySelector(".kind.live")) event.preventDefault();
});
