// A written question's page: one answer at a time, from the keyboard.
if (byId("question")) {
  const page = byId("question").dataset;
  const itemForm = byId("item");
  const dialog = itemForm.parentElement;
  const address = new URL(location);
  const RENEW_MS = 30_000;
  const IDLE_MS = 15 * 60_000; // then the answer is left to other markers
  // Kept only while the page is away, so that a reload has the same name and a copied tab another.
  const tab = sessionStorage.getItem("rlgrade tab") ?? crypto.randomUUID();
  addEventListener("pagehide", () => sessionStorage.setItem("rlgrade tab", tab));
  addEventListener("pageshow", () => sessionStorage.removeItem("rlgrade tab"));
  let form = null;
  let busy = false;
  let typedAhead = [];
  const trail = []; // for going back: with several markers, the last answer is seldom a neighbour
  let lastUse = Date.now();

  function request(to) {
    let at = address.searchParams.get("answer") ?? "";
    const names = address.searchParams.has("names");
    while (to === "earlier" && trail.at(-1) === at) trail.pop();
    if (to === "earlier" && trail.length) [at, to] = [trail.pop(), "here"];
    else if (at && (to === "next" || to === "later")) trail.push(at);
    return post(page.move, {tab, by: marker.value, at, to, names});
  }

  function show(html) {
    const parts = document.createElement("template");
    parts.innerHTML = html; // rendered and sanitised by the server
    for (const part of [...parts.content.children]) byId(part.id).replaceWith(part);
    const element = document.querySelector("form.mark");
    form = element && new MarkForm(element);
    if (!form) return;
    if (address.searchParams.get("answer") !== element.dataset.student) scrollTo(0, 0);
    address.searchParams.set("answer", element.dataset.student);
    // Slow enough to hold up the frame that shows the answer.
    requestAnimationFrame(() => setTimeout(() => history.replaceState(null, "", address), 50));
    element.addEventListener("submit", event => { event.preventDefault(); saveAndGoOn(); });
    element.addEventListener("withdrawn", () => go("here"));
    for (const button of element.querySelectorAll(".edit"))
      button.addEventListener("click", () => editItem(button.closest(".rubric-item")));
    form.focus();
  }

  // Keys that are pressed on the way wait for the next answer, and are dropped if it does not come.
  async function go(to, save = () => form?.leave() ?? true) {
    if (busy) return;
    busy = true;
    const [from, changed] = [form, form?.dirty || form?.waiting];
    const moved = await save() && await attempt(null, async () => show((await request(to)).html));
    if (moved && changed && to !== "here" && from.saved.score && !from.dirty)
      byId("last").textContent = `Last saved: ${from.saved.score} / ${from.element.dataset.max}`;
    busy = false;
    if (!moved || from?.element.dataset.student === form?.element.dataset.student) typedAhead = [];
    while (typedAhead.length && !busy) replay(typedAhead.shift());
  }

  function saveAndGoOn() {
    const looking = byId("waiting").textContent === "0"; // through answers that are all marked
    go(looking ? "later" : "next", () => !form || !(form.dirty || form.waiting) || form.save());
  }

  function replay(event) {
    if (handle(event)) return;
    const field = document.activeElement;
    if (event.key === "Tab") field.form?.comment.focus();
    else if (event.key === "Backspace") document.execCommand("delete");
    else if (event.key !== "Enter") document.execCommand("insertText", false, event.key);
    else if (event.shiftKey) document.execCommand("insertLineBreak");
    else field.form?.requestSubmit();
  }

  // Return whether the key was a command.
  function handle(event) {
    const field = document.activeElement;
    if (dialog.open) return false;
    if (field === marker) {
      if (event.key === "Enter") form?.focus();
      return event.key === "Enter";
    }
    if (event.key === "Escape" && field.matches("textarea")) form.focus();
    else if (event.key === "Escape") form?.undo();
    if (field.matches("textarea")) return false;
    const onControl = field.matches("button, a, summary");
    const letter = letterOf(event);
    if (letter) press(letter, event.shiftKey);
    else if (event.key === "+") document.body.classList.toggle("enlarged");
    else if (event.key === " " && !onControl) scrollBy(0, innerHeight * (event.shiftKey ? -.7 : .7));
    else if (event.key === "Enter" && !onControl) event.repeat || saveAndGoOn();
    else {
      if (/^[\d.,]$/.test(event.key) && field !== form?.score) form?.focus();
      return false;
    }
    return true;
  }

  function press(letter, shifted) {
    const item = form?.itemOn(letter);
    if (letter === "j") go("later");
    else if (letter === "k") go("earlier");
    else if (letter === "i") editItem(null);
    else if (letter === "n") toggleNames();
    else if (item && shifted) editItem(item);
    else if (item) form.box(item).click();
  }

  function toggleNames() {
    if (address.searchParams.has("names")) address.searchParams.delete("names");
    else address.searchParams.set("names", "1");
    redraw();
  }

  // Show the same answer afresh, with what was typed. It may still be saved only over what was seen.
  async function redraw() {
    const [held, version] = [form?.held, form?.element.dataset.version];
    await go("here", () => true);
    if (!held && form?.element.dataset.version === version) form?.settle();
  }

  function editItem(item) {
    const {id = null, points = "", comment = "", revision = 0} = item?.dataset ?? {};
    [itemForm.score.value, itemForm.comment.value] = [points, comment];
    const draft = withDraft(itemForm, new Draft(page.id, "item", id));
    const remove = itemForm.elements.remove;
    remove.hidden = !item;
    itemForm.querySelector(".problem").textContent = "";
    itemForm.cancel.onclick = () => { draft.drop(); dialog.close(); };
    itemForm.onsubmit = async event => {
      event.preventDefault();
      const deleted = event.submitter === remove;
      if (pending || (deleted && !confirm("Take this item from everyone who has it?"))) return;
      let saved;
      busy = itemForm.ariaBusy = true;
      const safe = await attempt(itemForm, async () => {
        saved = await post(itemForm.dataset.save, {
          question: page.id, id: id && Number(id), version: Number(revision), by: marker.value,
          points: number(itemForm.score.value), comment: itemForm.comment.value, deleted,
        });
        return saved.warning;
      });
      busy = itemForm.ariaBusy = false;
      const keys = typedAhead; // which also gets those that are pressed during the redraw
      if (!safe) return keys.splice(0);
      draft.drop();
      dialog.close();
      await redraw();
      const added = !item && form?.items.find(each => Number(each.dataset.id) === saved.id);
      if (added) form.box(added).click();
      typedAhead = keys;
      while (typedAhead.length && !busy) replay(typedAhead.shift());
    };
    dialog.showModal();
    itemForm.score.select();
  }

  document.addEventListener("keydown", event => {
    lastUse = Date.now();
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const typing = event.key.length === 1 || ["Enter", "Tab", "Backspace"].includes(event.key);
    if (busy && typing && !event.repeat) typedAhead.push(event);
    if (busy ? typing : handle(event)) {
      event.preventDefault();
      event.stopPropagation();
    }
  }, {capture: true});
  for (const button of document.querySelectorAll("[data-press]"))
    button.addEventListener("click", () => press(button.dataset.press));
  addEventListener("pointermove", () => { lastUse = Date.now(); });
  setInterval(() => {
    if (form && !busy && Date.now() - lastUse < IDLE_MS)
      requests = requests.then(() => request("here")).catch(() => {});
  }, RENEW_MS);
  // Leaving by a link saves, as moving on does.
  document.addEventListener("click", async event => {
    const link = event.target.closest("a[href]");
    if (!link || !form?.dirty || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (await form.leave()) location.assign(link.href);
  });
  go("here");
}
