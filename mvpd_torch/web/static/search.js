// Finding a person. It happens in the page, so that no pseudonym gets into an address.

// As on the server, case, spacing and leading zeros do not matter.
const plain = (text) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\s/g, "")
    .replace(/(?<!\d)0+(?=\d)/g, "");

const search = document.getElementById("search");
const rows = [...document.querySelectorAll("#people tbody tr")].map((row) => ({
  row,
  cells: [0, 3, 4, 5].map((column) => plain(row.cells[column].textContent)),
}));

function filter() {
  const wanted = plain(search.value);
  for (const { row, cells } of rows) row.hidden = !cells.some((cell) => cell.includes(wanted));
  const shown = rows.filter(({ row }) => !row.hidden);
  document.getElementById("nobody").hidden = shown.length > 0;
  document.getElementById("found").textContent = `${shown.length} of ${rows.length} people`;
  return shown.find(({ cells }) => cells[0] === wanted) ?? (shown.length === 1 ? shown[0] : null);
}

search.addEventListener("input", filter);
search.addEventListener("keydown", (event) => {
  if (event.key === "Enter") filter()?.row.querySelector("a").click();
});
