// Search and sort the table of students, laying out only a page of rows at a time.
(() => {
  const table = document.getElementById("students");
  if (!table) return;
  const [search, shown, more] = ["search", "shown", "more"].map(id => document.getElementById(id));
  const body = table.tBodies[0];
  const page = Number(table.dataset.page);
  const fold = text => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  const waiting = body.querySelector("template")?.content.children ?? [];
  const rows = [...body.rows, ...waiting].map(element => ({
    element,
    text: fold([...element.querySelectorAll("th, .left")].map(cell => cell.textContent).join(" ")),
  }));
  let limit = page;

  function show() {
    const words = fold(search.value).split(/\s+/);
    const found = rows.filter(row => words.every(word => row.text.includes(word)));
    body.replaceChildren(...found.slice(0, limit).map(row => row.element));
    shown.textContent = `Showing ${body.rows.length} of ${found.length}`;
    more.hidden = found.length <= limit;
  }

  function sortBy(header) {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const numeric = "numeric" in header.dataset;
    const compare = numeric ? (a, b) => a - b : new Intl.Collator(undefined, {numeric: true}).compare;
    for (const row of rows) row.key = row.element.cells[header.cellIndex].textContent;
    // No mark is not a low mark: blanks come last either way.
    rows.sort((a, b) => !a.key - !b.key || sign * compare(a.key, b.key));
    show();
  }

  search.addEventListener("input", () => { limit = page; show(); });
  more.addEventListener("click", () => { limit += page; show(); });
  for (const header of table.tHead.rows[0].cells) header.addEventListener("click", () => sortBy(header));
  show();
})();
