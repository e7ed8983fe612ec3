// Text from the user or the model reaches the page only as text nodes.

const DOUBTS = {
  uncertain: "Uncertain: the probability is below this model's threshold.",
  unfamiliar: "Unfamiliar: this text is unlike those that the model was trained on.",
  no_evidence: "No evidence: the model knows nothing in this text.",
};
const PAUSE_MS = 150;
const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const colour = (level) => `rgb(var(${level > 0 ? "--for" : "--against"}) / ${0.6 * Math.abs(level)})`;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

async function ask(path, body, signal) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body, signal };
  const response = await fetch(path, options);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function barRow(name, figure, share) {
  const bar = element("div");
  bar.style.width = percent(Math.abs(share));
  bar.style.background = colour(Math.sign(share));
  return element("tr", element("td", name), element("td", figure), element("td", bar));
}

function highlight([piece, level]) {
  const span = element("span", piece);
  if (level) span.style.background = colour(level);
  return span;
}

function show(prediction, { label, runner_up, highlights, contributions }) {
  const largest = Math.abs(contributions[0]?.contribution) || 1;
  const signed = (value) => `${value > 0 ? "+" : ""}${value.toFixed(3)}`;
  const labels = [prediction.label].flat().join(", ") || "No label";
  byId("label").textContent = `${labels} (${percent(prediction.probability)})`;
  byId("doubt").textContent = DOUBTS[prediction.status] ?? "";
  byId("key").textContent = `Blue speaks for ${label}, and orange ${runner_up === null ? "against it" : `for ${runner_up}`}.`;
  byId("highlights").replaceChildren(...highlights.map(highlight));
  byId("labels").tBodies[0].replaceChildren(
    ...prediction.top.map((each) => barRow(each.label, percent(each.probability), each.probability)),
  );
  byId("features").tBodies[0].replaceChildren(
    ...contributions.map((each) => barRow(each.feature, signed(each.contribution), each.contribution / largest)),
  );
}

const model = await ask("model");
const form = byId("document");
const takesJson = model.text_columns.length + model.other_columns.length === 0;
const boxes = new Map([
  ...(takesJson ? ["The document, as a JSON object"] : model.text_columns).map((name) => [name, element("textarea")]),
  ...model.other_columns.map((name) => [name, element("input")]),
]);
for (const [name, box] of boxes) {
  box.dir = "auto";
  form.append(element("label", model.text_columns.length === 1 && name === model.text_columns[0] ? "Text" : name, box));
}
form.querySelector("textarea, input").focus();

// Typing aborts the requests for the text before, so that the server can drop them.
let latest = new AbortController();
async function refresh(signal) {
  if (signal.aborted) return;
  const cells = [...boxes].map(([name, box]) => [name, box.value]);
  const body = takesJson ? cells[0][1] : JSON.stringify(Object.fromEntries(cells));
  let answers, problem = "";
  try {
    if (cells.some(([, value]) => value)) {
      answers = await Promise.all([ask("predict?top=5", body, signal), ask("explain?top=12", body, signal)]);
    }
  } catch (error) {
    problem = error.message;
  }
  if (signal.aborted) return;
  if (answers) show(...answers);
  byId("answer").hidden = !answers;
  byId("error").textContent = problem;
}

form.addEventListener("input", () => {
  latest.abort();
  latest = new AbortController();
  setTimeout(refresh, PAUSE_MS, latest.signal);
});
form.addEventListener("submit", (event) => event.preventDefault());
