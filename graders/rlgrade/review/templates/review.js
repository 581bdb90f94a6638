// Saving marks, and moving between answers from the keyboard.
(() => {
  const COMMENT_KEYS = "asdfghqwrtyuiop";
  const byId = id => document.getElementById(id);
  const forms = [...document.querySelectorAll("form.mark")];
  const comments = byId("comments");
  const sent = new Map(); // what each form last showed or saved
  const typed = form => JSON.stringify([form.score.value.trim(), form.comment.value.trim()]);
  const dirty = form => sent.get(form) !== typed(form);
  const waiting = form => "waiting" in form.dataset;
  let saves = Promise.resolve(); // one at a time, so that each carries the version of the last
  let pending = 0;
  let current = forms[0];

  function number(text) {
    if (!/^(\d+[.,]?\d*|[.,]\d+)$/.test(text.trim())) throw new Error("Give the score as a number.");
    return Number(text.replace(",", "."));
  }

  // A target is an element whose data attributes name a student, a question and a version.
  async function post(targets, scoreOf, comment) {
    const changes = targets.map(target => {
      const {student, question, version} = target.dataset;
      return {student, question, version, comment, score: scoreOf(target)};
    });
    const response = await fetch(document.body.dataset.save, {
      method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(changes),
    }).catch(() => { throw new Error("Not saved: `rlgrade review` is no longer running."); });
    if (!response.ok) throw new Error(await response.text());
    const {states, warning} = await response.json();
    targets.forEach((target, index) => show(target, states[index]));
    return warning;
  }

  function show(target, state) {
    const counter = byId("waiting");
    if (counter) counter.textContent = Number(counter.textContent) + state.waiting - waiting(target);
    target.toggleAttribute("data-waiting", state.waiting);
    target.dataset.version = state.version;
    // The server rendered and escaped both.
    target.querySelector(".state").innerHTML = state.state;
    if (byId("total")) byId("total").innerHTML = state.total;
  }

  function enqueue(form, work) {
    pending++;
    saves = saves.then(async () => {
      const problem = form.querySelector(".problem");
      let warning = "";
      try {
        warning = await work();
        problem.textContent = "";
      } catch (error) {
        problem.textContent = error.message;
        sent.delete(form);
      }
      // The marker may be several answers further on by now.
      const failed = [...document.querySelectorAll(".problem:not(:empty)")];
      byId("trouble").textContent = failed.length ? `${failed.length} unsaved. ${failed[0].textContent}` : warning;
      pending--;
    });
  }

  function save(form) {
    const [score, comment] = [form.score.value.trim(), form.comment.value.trim()];
    sent.set(form, typed(form));
    if (!score && !comment && !form.querySelector(".withdraw")) return enqueue(form, () => "");
    if (comments && comment && score) offer(comment, score);
    enqueue(form, () => post([form], () => number(score), comment));
  }

  function withdraw(form, target) {
    if (form === target) {
      form.score.value = form.comment.value = "";
      sent.set(form, typed(form));
    }
    enqueue(form, () => post([target], () => null, ""));
  }

  function visit(form) {
    form?.score.focus({preventScroll: true});
    form?.score.select();
    (comments ? form?.closest(".answer") : form)?.scrollIntoView({block: "nearest"});
  }

  function follow(link) {
    saves.then(() => byId("trouble").textContent || link?.click());
  }

  function advance(form) {
    const later = forms.slice(forms.indexOf(form) + 1);
    const next = later.find(waiting) ?? (byId("onward") && waiting(form) ? null : later[0]);
    if (next) visit(next);
    else follow(byId("onward"));
  }

  function offer(comment, score) {
    if ([...comments.children].some(button => button.value === comment)) return;
    const button = Object.assign(document.createElement("button"), {type: "button", value: comment});
    button.dataset.score = score;
    comments.append(button);
    label(button, comments.children.length - 1);
  }

  function label(button, index) {
    const key = Object.assign(document.createElement("kbd"), {textContent: COMMENT_KEYS[index] ?? "·"});
    button.append(key, ` ${button.value} (${button.dataset.score})`);
    button.addEventListener("click", () => {
      if (!current) return;
      current.comment.value = button.value;
      current.score.value = button.dataset.score;
      visit(current);
    });
  }

  function shortcut(event, form) {
    if (event.ctrlKey || event.metaKey || event.altKey || !/^[a-z]$/.test(event.key)) return;
    event.preventDefault();
    if (event.key === "j") visit(forms[forms.indexOf(form) + 1]);
    else if (event.key === "k") visit(forms[forms.indexOf(form) - 1]);
    else if (event.key === "n") { if (dirty(form)) save(form); follow(byId("names")); }
    else comments?.children[COMMENT_KEYS.indexOf(event.key)]?.click();
  }

  for (const form of forms) {
    sent.set(form, typed(form));
    form.addEventListener("submit", event => {
      event.preventDefault();
      if (dirty(form) || waiting(form)) save(form);
      visit(form);
      if (comments) advance(form);
    });
    form.addEventListener("focusin", () => { current = form; });
    form.addEventListener("focusout", event => {
      const left = document.hasFocus() && !form.contains(event.relatedTarget);
      if (left && dirty(form) && !comments?.contains(event.relatedTarget)) save(form);
    });
    form.score.addEventListener("keydown", event => shortcut(event, form));
    form.comment.addEventListener("keydown", event => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    });
  }

  byId("group")?.addEventListener("submit", event => {
    event.preventDefault();
    const form = event.target;
    const only = event.submitter.value === "withdraw" ? ":has(.withdraw)" : "";
    const ticked = [...form.querySelectorAll(`.member:has(:checked)${only}`)];
    const added = ({dataset}) => Math.min(Number(dataset.automatic) + number(form.score.value), dataset.max);
    const scoreOf = {add: added, set: () => number(form.score.value), withdraw: () => null};
    enqueue(form, () => {
      if (!ticked.length) throw new Error(`Tick at least one student${only && " who has an override"}.`);
      if (event.submitter.value === "add" && ticked.some(member => !member.dataset.automatic))
        throw new Error("The grader gave no score to some of these students. Untick them, or set the score.");
      return post(ticked, scoreOf[event.submitter.value], form.comment.value);
    });
  });

  byId("all")?.addEventListener("change", ({target}) => {
    for (const box of document.querySelectorAll(".member input")) box.checked = target.checked;
  });
  document.addEventListener("click", ({target}) => {
    if (target.matches(".withdraw")) withdraw(target.form, target.closest("[data-version]"));
  });
  addEventListener("beforeunload", event => { if (pending || forms.some(dirty)) event.preventDefault(); });
  if (comments) {
    [...comments.children].forEach(label);
    visit(forms.find(waiting) ?? forms[0]);
  }
  const fault = document.querySelector("#notebook mark");
  if (fault) byId("notebook").scrollTop = fault.offsetTop - 200;
})();
