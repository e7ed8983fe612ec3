// Text from the user or the model reaches the page only as text nodes.

const DOUBTS = {
  uncertain: "Uncertain: the probability is below this model's threshold.",
  unfamiliar: "Unfamiliar: this text is unlike those that the model was trained on.",
  no_evidence: "No evidence: the model knows nothing in this text.",
};
const UNREACHABLE = "The server is not answering. This page will try again by itself.";
const PAUSE_MS = 150;
const RETRY_MS = 1000;
const LABELS_SHOWN = 5;
const LINES_SHOWN = 12;
// A label that is given may rank below others, whose thresholds are higher.
const LABELS_ASKED = 100;

const byId = (id) => document.getElementById(id);
const colour = (level) => `rgb(var(${level > 0 ? "--for" : "--against"}) / ${0.6 * Math.abs(level)})`;
const signed = (value) => `${value > 0 ? "+" : ""}${value.toFixed(2)}`;
const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function percent(share) {
  if (share >= 0.9995) return ">99.9%";
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

// Children go in one at a time, since a long text has more than a call can take as arguments.
function element(tag, children = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) made.append(child);
  return made;
}

// The server's reason for refusing a request, which asking again would not change.
class Refusal extends Error {}

async function ask(path, body, signal) {
  const options = body === undefined ? {} : { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const response = await fetch(path, { ...options, signal });
  if (response.ok) return response.json();
  if ([502, 503, 504].includes(response.status)) throw new Error("A proxy cannot reach the server.");
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(answer.detail ?? `The server could not answer this request (status ${response.status}).`);
}

// Asks until the server answers or refuses, or the request is superseded.
async function persist(path, body, signal) {
  for (;;) {
    try {
      const answer = await ask(path, body, signal);
      if (byId("error").textContent === UNREACHABLE) showProblem("");
      return answer;
    } catch (error) {
      if (error instanceof Refusal || signal?.aborted) throw error;
      showProblem(UNREACHABLE);
      await wait(RETRY_MS);
    }
  }
}

function showProblem(problem) {
  if (byId("error").textContent !== problem) byId("error").textContent = problem;
  byId("progress").textContent = byId("spoken").textContent = "";
  byId("answer").hidden = true;
}

function barRow(name, figure, share, className = "") {
  const bar = element("div");
  bar.style.width = `${100 * Math.abs(share)}%`;
  bar.style.background = colour(Math.sign(share));
  const cells = [element("bdi", [name]), figure, bar].map((content) => element("td", [content]));
  return element("tr", cells, { className });
}

// The largest lines, and one for the rest, so that the table adds up to the log-odds.
function showLines(id, lines, nameOf, total) {
  const shown = lines.slice(0, LINES_SHOWN).map((each) => [nameOf(each), each.contribution]);
  const rest = shown.reduce((left, [, amount]) => left - amount, total);
  if (lines.length > LINES_SHOWN) shown.push(["(all the others)", rest]);
  const largest = Math.max(...shown.map(([, amount]) => Math.abs(amount))) || 1;
  byId(id).tBodies[0].replaceChildren(...shown.map(([name, amount]) => barRow(name, signed(amount), amount / largest)));
}

function passage(title, pieces) {
  const marked = pieces.map(([piece, level]) => (level ? element("span", [piece], { style: `background: ${colour(level)}` }) : piece));
  return element("p", [...(title ? [element("b", [`${title}: `])] : []), ...marked], { dir: "auto", tabIndex: 0 });
}

function showPrediction({ label, probability, status, top }) {
  const given = [label].flat();
  const headline = model.multilabel ? given.join(", ") || "No label" : `${label} (${percent(probability)})`;
  const rows = top
    .filter((each, rank) => rank < LABELS_SHOWN || given.includes(each.label))
    .map((each) => {
      const isGiven = given.includes(each.label);
      return barRow(`${isGiven ? "✓ " : ""}${each.label}`, percent(each.probability), each.probability, isGiven ? "given" : "");
    });
  byId("label").textContent = headline;
  byId("doubt").textContent = DOUBTS[status] ?? "";
  byId("spoken").textContent = `${headline}. ${DOUBTS[status] ?? "Status: ok."}`;
  byId("labels").tBodies[0].replaceChildren(...rows);
}

function showExplanation(explanation) {
  const isRefused = explanation instanceof Refusal;
  byId("unexplained").textContent = isRefused ? explanation.message : "";
  byId("evidence").hidden = isRefused;
  if (isRefused) return;
  const { label, runner_up, log_odds, highlights, column_highlights, words, contributions } = explanation;
  const passages = [["", highlights], ...Object.entries(column_highlights)].filter(([, pieces]) => pieces.length);
  byId("key").textContent = `Blue speaks for ${label}, and orange ${runner_up === null ? "against it" : `for ${runner_up}`}.`;
  byId("highlights").replaceChildren(...passages.map(([title, pieces]) => passage(title, pieces)));
  showLines("words", words, (each) => (each.column ? `${each.word} (in ${each.column})` : each.word), log_odds);
  showLines("features", contributions, (each) => each.feature, log_odds);
}

function makeBoxes() {
  const boxes = new Map([
    ...(takesJson ? ["The document, as a JSON object"] : model.text_columns).map((name) => [name, element("textarea", [], { rows: 3 })]),
    ...model.other_columns.map((name) => [name, element("input")]),
  ]);
  for (const [name, box] of boxes) {
    box.dir = "auto";
    byId("document").append(element("label", [model.text_columns.length === 1 && name === model.text_columns[0] ? "Text" : name, box]));
    if (Object.hasOwn(model.values, name)) {
      const id = `values-${byId("document").childElementCount}`;
      byId("document").append(element("datalist", model.values[name].map((value) => new Option(value, value)), { id }));
      box.setAttribute("list", id);
    }
  }
  return boxes;
}

// Both answers are shown together, so that they are always for the same text.
async function answer(signal) {
  const cells = [...boxes].map(([name, box]) => [name, box.value]);
  if (!cells.some(([, value]) => value)) return showProblem("");
  const body = takesJson ? cells[0][1] : JSON.stringify(Object.fromEntries(cells));
  const query = new URLSearchParams({ top: LINES_SHOWN + 1, ...(byId("explained").value && { label: byId("explained").value }) });
  const [prediction, explanation] = await Promise.all([
    persist(`predict?top=${LABELS_ASKED}`, body, signal),
    persist(`explain?${query}`, body, signal).catch((error) => (error instanceof Refusal ? error : Promise.reject(error))),
  ]);
  signal.throwIfAborted();
  byId("error").textContent = byId("progress").textContent = "";
  showPrediction(prediction);
  showExplanation(explanation);
  byId("answer").hidden = false;
  byId("answer").ariaBusy = "false";
}

// Any change marks the answer as stale at once, and aborts the requests before it, so that the server can drop them.
let latest = new AbortController();
async function refresh() {
  latest.abort();
  const { signal } = (latest = new AbortController());
  byId("answer").ariaBusy = "true";
  byId("progress").textContent = "Working…";
  await wait(PAUSE_MS);
  try {
    signal.throwIfAborted();
    await answer(signal);
  } catch (error) {
    if (!signal.aborted) showProblem(error instanceof Refusal ? error.message : "The answer could not be shown.");
  }
}

const model = await persist("model").catch((error) => Promise.reject(showProblem(error.message) ?? error));
const takesJson = model.text_columns.length + model.other_columns.length === 0;
const boxes = makeBoxes();
byId("explained").append(new Option(model.multilabel ? "the most probable label" : "the label given", ""));
for (const label of model.labels) byId("explained").append(new Option(label, label));
byId("explained").addEventListener("change", refresh);
byId("document").addEventListener("input", refresh);
byId("document").addEventListener("submit", (event) => event.preventDefault());
byId("document").querySelector("textarea, input").focus();
