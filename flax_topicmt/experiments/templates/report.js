// The sentence browser. Only one page of sentences is in the document at a time.
const PAGE = 25;
const [baseline] = data.systems;
const everyLine = [...baseline.translations.keys()];
const columns = [data.sources, ...data.references, ...data.systems.map((s) => s.translations)];
const searchable = everyLine.map((line) =>
  columns.map((column) => column[line] ?? "").join("\n").toLowerCase());
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const number = (value) => value.toLocaleString("en");
const loaded = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
let shown = everyLine;
let start = 0;

function words(text) {
  return [...segmenter.segment(text)].filter((word) => word.segment.trim());
}

// The index pairs of a longest common subsequence of two lists of words.
function common(a, b) {
  const lengths = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      lengths[i][j] = a[i] === b[j]
        ? lengths[i + 1][j + 1] + 1
        : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    if (a[i] === b[j]) pairs.push([i++, j++]);
    else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
    else j++;
  }
  return pairs;
}

// The text, with what it adds to the other marked, and a caret where it only leaves words out.
function marked(text, other = text) {
  if (!text.trim()) return element("div", "text empty");
  const [ours, theirs] = [words(text), words(other)];
  const spelling = ({ segment }) => (data.lowercase ? segment.toLowerCase() : segment);
  const end = (word) => word.index + word.segment.length;
  const node = element("div", "text");
  const anchors = [...common(ours.map(spelling), theirs.map(spelling)), [ours.length, theirs.length]];
  let [written, nextOurs, nextTheirs] = [0, 0, 0];
  for (const [i, j] of anchors) {
    if (i > nextOurs) {
      const [from, to] = [ours[nextOurs].index, end(ours[i - 1])];
      node.append(text.slice(written, from), element("mark", "", text.slice(from, to)));
      written = to;
    } else if (j > nextTheirs) {
      const at = i ? end(ours[i - 1]) : 0;
      node.append(text.slice(written, at), element("span", "gap"));
      written = at;
    }
    [nextOurs, nextTheirs] = [i + 1, j + 1];
  }
  node.append(text.slice(written));
  return node;
}

// A table whose first column is text and whose others are figures.
function table(what, total, headings, rows) {
  if (!rows.length) return "";
  const title = rows.length < total ? `${what}: the top ${rows.length} of ${number(total)}` : what;
  const row = (tag) => (cells) =>
    element("tr", "", ...cells.map((cell, i) => element(tag, i ? "" : "left", cell)));
  return element("table", "", row("th")([title, ...headings]), ...rows.map(row("td")));
}

function howChosen(line, index) {
  const chunk = JSON.parse(byId(`details-${Math.floor(line / data.chunk)}`).textContent);
  const details = chunk[index][line % data.chunk];
  const chosen = data.systems[index].translations[line];
  const max = details.candidates[0]?.[1];
  const candidates = details.candidates.map(([text, votes, score]) => [
    marked(text, chosen),
    element("span", "", `${votes}`, Object.assign(element("meter", ""), { max, value: votes })),
    score.toFixed(2),
  ]);
  const pairs = details.similar.map(([source, target, score]) => [
    element("div", "", marked(source, details.source), marked(target)),
    score.toFixed(2),
  ]);
  return element("div", "more",
    ...details.notes.map((note) => element("p", "muted text", note)),
    table("Candidates", details.candidate_count, ["votes", "log-likelihood"], candidates),
    table("Retrieved pairs", details.similar_count, ["similarity"], pairs));
}

function systemRow(line, system, index) {
  const other = byId("against").value === "baseline" ? baseline.translations : data.references[0];
  const name = element("span", "muted name text", system.name);
  name.style.setProperty("--colour", system.colour);
  const gain = system.chrf[line] - baseline.chrf[line];
  const score = element("span", "muted chrf", `chrF ${system.chrf[line].toFixed(1)}`);
  if (gain > 0) score.prepend(element("span", "better", `+${gain.toFixed(1)} `));
  if (gain < 0) score.prepend(element("span", "worse", `${gain.toFixed(1)} `));
  const row = [name, marked(system.translations[line], other[line]), score];
  if (!system.hasDetails) return row;
  const more = element("details", "", element("summary", "", "Candidates and retrieved pairs"));
  const fill = () => loaded.then(() => more.append(howChosen(line, index)));
  more.addEventListener("toggle", fill, { once: true });
  return [...row, more];
}

function sentence(line) {
  const row = (title, column) =>
    column.length ? [element("span", "muted", title), marked(column[line])] : [];
  const labels = (data.labels[line] ?? []).map((label) => element("span", "label text", label));
  return element("article", "card sentence",
    element("b", "muted", `#${line + 1}`),
    element("div", "about", ...labels),
    ...row("source", data.sources),
    ...data.references.flatMap((reference) => row("reference", reference)),
    ...data.systems.flatMap((system, index) => systemRow(line, system, index)));
}

function draw() {
  const page = shown.slice(start, start + PAGE);
  byId("sentences").replaceChildren(...page.map(sentence));
  byId("count").textContent = page.length
    ? `${number(start + 1)}–${number(start + page.length)} of ${number(shown.length)}`
    : "No sentence matches";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE >= shown.length;
}

function filter() {
  const query = byId("search").value.trim().toLowerCase();
  const [kind, group] = byId("group").value.split(" ");
  const [order, index] = byId("order").value.split(" ");
  const onlyDiffering = byId("differ").checked;
  const differs = (line) =>
    data.systems.some((system) => system.translations[line] !== baseline.translations[line]);
  shown = (kind ? data.groups[kind][group] : everyLine).filter((line) =>
    (searchable[line].includes(query) || query === `#${line + 1}`) &&
    (!onlyDiffering || differs(line)));
  if (order) {
    const { chrf } = data.systems[index];
    const key = {
      gain: (line) => baseline.chrf[line] - chrf[line],
      loss: (line) => chrf[line] - baseline.chrf[line],
      lowest: (line) => chrf[line],
    }[order];
    shown.sort((a, b) => key(a) - key(b));
  }
  turnTo(0);
}

function turnTo(position) {
  start = position;
  draw();
  if (byId("browser").getBoundingClientRect().top < 0) byId("browser").scrollIntoView();
}

byId("controls").addEventListener("input", filter);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("previous").addEventListener("click", () => turnTo(start - PAGE));
byId("next").addEventListener("click", () => turnTo(start + PAGE));
filter();
