// Unlike a module, this runs before the page shows, so a form that is sent early waits for the other scripts.

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  (await import("./page.js")).submit(form);
});
