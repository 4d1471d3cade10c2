// Bringing a page up to date without loading it again, which would close the microphone and lose the focus.

import { fetchPage } from "./server.js";

const POLL_MS = 500;
let following = false;

/** Replace the parts that are marked `data-refresh`, except a form that holds something unsaved. */
export async function refresh(saved) {
  const fresh = await fetchPage(location.href);
  for (const part of document.querySelectorAll("[data-refresh]")) {
    const successor = fresh.getElementById(part.id);
    if (!successor || (part !== saved && part.matches("form") && changedFields(part).size)) continue;
    if (part !== saved && successor.isEqualNode(part)) continue;
    const hadFocus = part.contains(document.activeElement);
    part.replaceWith(successor);
    if (hadFocus) (successor.querySelector("button:enabled, a") ?? document.getElementById("main")).focus();
  }
  followJob();
}

/** The names of the fields that no longer hold what the server gave them. */
export function changedFields(form) {
  const changed = (field) => {
    if (field.type === "radio") return field.checked !== field.defaultChecked;
    return field.options ? !field.selectedOptions[0].defaultSelected : field.value !== field.defaultValue;
  };
  return new Set([...form.elements].filter((field) => field.name && changed(field)).map((field) => field.name));
}

/** Show a running job's progress, and then its outcome. */
export async function followJob() {
  if (following || !document.querySelector("#job[data-running]")) return;
  following = true;
  while (document.querySelector("#job[data-running]")) {
    await new Promise((resume) => setTimeout(resume, POLL_MS));
    try {
      const [shown, job] = [document, await fetchPage("/job")].map((page) => page.getElementById("job"));
      if (!job.hasAttribute("data-running")) await refresh();
      else if (!job.isEqualNode(shown)) shown.replaceChildren(...job.childNodes);
    } catch {
      // The banner says that the server is lost, and the next round tries again.
    }
  }
  following = false;
  const next = document.querySelector("[data-after-job]")?.dataset.afterJob;
  if (next) location.assign(next);
}
