// Answers are kept under the item's number, counted from 1. The last position is the closing screen.
const STORE = `topicmt-judge-${data.study}`;
const end = data.items.length;
const buttons = [...byId("answers").children];
let state = { judge: "", answers: {} };

// Reads what is kept before each change, so that two tabs do not undo each other's answers.
function update(change) {
  try {
    if (byId("unsaved").hidden) state = JSON.parse(localStorage.getItem(STORE)) ?? state;
  } catch {
    byId("unsaved").hidden = false;
  }
  change();
  try {
    localStorage.setItem(STORE, JSON.stringify(state));
  } catch {
    byId("unsaved").hidden = false;
  }
}

function firstOpen() {
  const open = data.items.findIndex((_, item) => !state.answers[item + 1]);
  return open < 0 ? end : open;
}

let position = 0;

function show(wanted) {
  position = Math.max(0, Math.min(wanted, firstOpen()));
  const answered = Object.keys(state.answers).length;
  byId("bar").value = answered;
  byId("progress").textContent =
    (position < end ? `Sentence ${position + 1} of ${end} · ` : "") + `${answered} judged`;
  byId("done").hidden = position < end;
  byId("question").hidden = position === end;
  byId("previous").disabled = position === 0;
  byId("next").disabled = position === firstOpen();
  byId("hint").textContent = "";
  if (position < end) showItem(data.items[position]);
}

function showItem({ source, references, a, b }) {
  const part = (title, text) =>
    text ? [element("div", "muted", title), element("p", "text", text)] : [];
  byId("prompt").replaceChildren(
    ...part("Source", source), ...references.flatMap((text) => part("Reference", text)));
  for (const [id, text] of Object.entries({ a, b })) {
    byId(id).textContent = text;
    byId(id).classList.toggle("empty", !text);
  }
  if (a === b) byId("hint").textContent = "A and B are the same here. Are both good, or both bad?";
  for (const button of buttons) {
    button.disabled = a === b && !button.value.startsWith("both");
    button.setAttribute("aria-pressed", button.value === state.answers[position + 1]);
  }
}

function resume() {
  byId("judge").value = state.judge;
  show(end);
}

for (const button of buttons) {
  button.addEventListener("click", (event) => {
    // The second click of a double click would answer a sentence that nobody has read.
    if (position === end || event.detail > 1) return;
    update(() => { state.answers[position + 1] = button.value; });
    button.blur();
    show(position + 1);
  });
}
byId("previous").addEventListener("click", () => show(position - 1));
byId("next").addEventListener("click", () => show(position + 1));
document.addEventListener("keydown", (event) => {
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (modified || event.repeat || event.target === byId("judge")) return;
  const arrows = { ArrowLeft: byId("previous"), ArrowRight: byId("next") };
  (arrows[event.key] ?? buttons[event.key - 1])?.click();
});
byId("judge").addEventListener("input", () => update(() => { state.judge = byId("judge").value; }));
byId("clear").addEventListener("click", () => {
  if (!confirm("Delete all answers kept in this browser? Export them first if you need them.")) return;
  update(() => { state = { judge: "", answers: {} }; });
  resume();
});
byId("export").addEventListener("submit", (event) => {
  event.preventDefault();
  update(() => { state.judge = byId("judge").value.trim(); });
  const text = JSON.stringify({ study: data.study, ...state }, null, 1);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  Object.assign(element("a", ""), { href, download: `judgements-${state.judge}.json` }).click();
  document.activeElement.blur();
});

update(() => {});
resume();
