// What every page does: sending its forms, printing, and watching the server.

import { changedFields, followJob, refresh } from "./refresh.js";
import { isLost, request, tell, watchConnection } from "./server.js";

async function send(form) {
  const changed = "changesOnly" in form.dataset ? changedFields(form) : null;
  const fields = [...new FormData(form)].filter(([name]) => !changed || changed.has(name));
  const { next } = await (await request(form.action, { method: "POST", body: new URLSearchParams(fields) })).json();
  if (next) return location.assign(next);
  await refresh(form);
  if (changed) confirmSaved(document.getElementById(form.id) ?? form);
}

function confirmSaved(form) {
  for (const option of form.querySelectorAll("option")) option.defaultSelected = option.selected;
  for (const input of form.querySelectorAll("input:not([type=radio])")) input.defaultValue = input.value;
  const note = Object.assign(document.createElement("span"), { className: "saved", role: "status" });
  form.querySelector(".saved")?.remove();
  form.querySelector("button").after(note);
  note.textContent = "Saved";
  form.addEventListener("input", () => note.remove(), { once: true });
}

export async function submit(form) {
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const fault = form.querySelector(".fault");
  tell(fault, null);
  form.ariaBusy = "true";
  try {
    await send(form);
  } catch (error) {
    tell(fault, error.message);
    if (error.ask) form.querySelector(`[data-ask="${error.ask}"]`).hidden = false;
  } finally {
    form.ariaBusy = null;
  }
}

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-print]")) print();
  // The browser's own error page would take the place of this one, and of the advice on it.
  if (isLost() && event.target.closest("a[href^='/']")) {
    event.preventDefault();
    document.getElementById("connection").scrollIntoView();
  }
});

watchConnection();
followJob();
