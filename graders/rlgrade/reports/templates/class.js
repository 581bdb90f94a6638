// Search and sort the table of students, laying out only a page of rows at a time.
(() => {
  const table = document.getElementById("students");
  if (!table) return;
  const [search, shown, more] = ["search", "shown", "more"].map(id => document.getElementById(id));
  const body = table.tBodies[0];
  const page = Number(table.dataset.page);
  const fold = text => text.normalize("NFD").replace(/\p{M}/gu, "").replace(/[-_`]/g, " ").toLowerCase();
  const mistakes = new Map([...document.querySelectorAll("data")].map(m => [m.value, fold(m.textContent)]));
  const waiting = body.querySelector("template")?.content.children ?? [];
  const rows = [...body.rows, ...waiting].map(element => ({
    element,
    text: fold([...element.querySelectorAll("th, .left")].map(cell => cell.textContent).join(" ")),
    mistakes: element.dataset.mistakes.split(" ").map(number => mistakes.get(number) ?? ""),
  }));
  // The address keeps the search and the order, so that Back returns to them.
  const kept = new URLSearchParams(location.hash.slice(1));
  let limit = page;

  function show() {
    const words = fold(search.value).split(/\s+/);
    const fits = (row, mistake) => words.every(word => row.text.includes(word) || mistake.includes(word));
    const found = rows.filter(row => row.mistakes.some(mistake => fits(row, mistake)));
    body.replaceChildren(...found.slice(0, limit).map(row => row.element));
    shown.textContent = `Showing ${body.rows.length} of ${found.length}`;
    more.hidden = found.length <= limit;
  }

  function keep(name, value) {
    kept.set(name, value);
    history.replaceState(null, "", `#${kept}`);
  }

  function sortBy(header, sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1) {
    keep("sort", sign * (header.cellIndex + 1));
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const numeric = "numeric" in header.dataset;
    const compare = numeric ? (a, b) => a - b : new Intl.Collator(undefined, {numeric: true}).compare;
    for (const row of rows) row.key = row.element.cells[header.cellIndex].textContent;
    // No mark is not a low mark: blanks come last either way.
    rows.sort((a, b) => !a.key - !b.key || sign * compare(a.key, b.key));
    show();
  }

  search.addEventListener("input", () => { limit = page; keep("search", search.value); show(); });
  more.addEventListener("click", () => { limit += page; show(); });
  for (const header of table.tHead.rows[0].cells) header.addEventListener("click", () => sortBy(header));
  search.value = kept.get("search") ?? "";
  const order = Number(kept.get("sort"));
  const sorted = table.tHead.rows[0].cells[Math.abs(order) - 1];
  if (sorted) sortBy(sorted, Math.sign(order));
  show();
})();
