// The form: taking files and sources, and asking for a verdict.

import { EXAMPLES } from "./examples.js";
import * as result from "./result.js";
import { call, dataUri, inPlainWords, Problem } from "./service.js";
import { Side } from "./side.js";

const byId = (id) => document.getElementById(id);
const form = byId("pair");
const link = byId("source");

const claim = new Side("claim", (file) => takeImage(claim, file));
const evidence = new Side("document", (file) => (isSource(file) ? takeSourceFile(file) : takeImage(evidence, file)));

/** What a source or an example last put in the evidence. The next source replaces that, and never the user's own. */
let filled = {};
/** The pair that the verdict on show is about. */
let judged = null;
/** Aborts the request under way. */
let pending = new AbortController();

function currentPair() {
  return {
    claim: claim.text.value,
    claim_image: claim.image,
    claim_ocr: claim.givenOcr,
    document: evidence.text.value,
    document_image: evidence.image,
    document_ocr: evidence.givenOcr,
  };
}

const linkIsUnread = () => link.value.trim() !== "" && link.value !== filled.link;
const isSource = (file) => ["application/pdf", "text/html"].includes(file.type);

/** Run one job in place of any other, and tell the user if it fails. */
async function run(job) {
  pending.abort();
  const { signal } = (pending = new AbortController());
  showProblem(null);
  form.ariaBusy = "true";
  try {
    await job(signal);
  } catch (error) {
    if (!signal.aborted) showProblem(error);
  } finally {
    if (!signal.aborted) {
      form.ariaBusy = "false";
      byId("progress").textContent = "";
    }
  }
}

function showProblem(problem) {
  for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
  byId("error").textContent = problem ? inPlainWords(problem.message) : "";
  let control = problem?.field && byId(problem.field);
  if (control?.hidden) control = control.closest(".card").querySelector(".remove"); // an image is in its place
  if (problem) byId("error").scrollIntoView({ block: "nearest" });
  if (control) {
    control.setAttribute("aria-invalid", "true");
    control.focus({ preventScroll: problem.field !== "key" });
  }
}

function markStale() {
  const pair = currentPair();
  const changed = judged && Object.keys(pair).some((field) => pair[field] !== judged[field]);
  byId("stale").hidden = !(changed || linkIsUnread());
}

function takeImage(side, file) {
  dataUri(file).then((image) => side.setImage(image), showProblem);
}

function takeSourceFile(file) {
  run(async (signal) => {
    link.value = "";
    await readSource(await dataUri(file), file.name, signal);
  });
}

async function readSource(source, name, signal) {
  byId("progress").textContent = "Reading the source…";
  const from = link.value;
  const article = await call("v1/source", { source }, signal);
  const own = (filled.text ? evidence.text.value.replace(filled.text, "") : evidence.text.value).trim();
  const text = article.document.replace(/\r\n?/g, "\n"); // as the box will hold it
  evidence.text.value = own ? `${own}\n\n${text}` : text;
  if (evidence.image === null || evidence.image === filled.image) evidence.setImage(article.document_image);
  filled = { link: from, text, image: article.document_image };
  const notes = [`The text of ${name} is below${own ? ", after yours" : ""}.`, ...article.warnings.map(inPlainWords)];
  byId("source-note").textContent = notes.join(" ");
  markStale();
}

async function check(signal) {
  if (!claim.text.value.trim() && !claim.image) throw new Problem("Type the claim, or add a screenshot of it.", "claim");
  if (linkIsUnread()) {
    const address = link.value.trim();
    await readSource(/^https?:\/\//i.test(address) ? address : `https://${address}`, "the link", signal);
  }
  if (!evidence.text.value.trim() && !evidence.image) {
    throw new Problem("Add the evidence: a link, a file, its text or an image.", "document");
  }
  byId("progress").textContent = "Checking…";
  const pair = currentPair();
  const verdict = await call("v1/verify", pair, signal);
  judged = { ...pair };
  for (const [name, side] of [["claim", claim], ["document", evidence]]) {
    // The user may have changed the image, or typed its text, while we waited.
    if (side.image === pair[`${name}_image`] && side.givenOcr === null && pair[`${name}_ocr`] === null) {
      side.showRead(verdict[`${name}_ocr`]);
      judged[`${name}_ocr`] = side.givenOcr;
    }
  }
  result.show(verdict, pair);
  markStale();
  showModel(verdict);
  byId("headline").focus({ preventScroll: true });
  const { top } = byId("result").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("result").scrollIntoView();
}

function showModel({ model }) {
  byId("model").textContent = `Model: ${model}`;
}

function startOver() {
  for (const control of [link, claim.text, evidence.text]) control.value = "";
  claim.setImage(null);
  evidence.setImage(null);
  byId("source-note").textContent = "";
  [filled, judged] = [{}, null];
  result.clear();
}

async function tryExample(example, signal) {
  const image = async (name) => (name ? dataUri(await (await fetch(`page/examples/${name}`, { signal })).blob()) : null);
  const images = await Promise.all([image(example.claim_image), image(example.document_image)]);
  signal.throwIfAborted();
  startOver();
  [claim.text.value, evidence.text.value] = [example.claim, example.document];
  claim.setImage(images[0]);
  evidence.setImage(images[1]);
  filled = { text: example.document, image: images[1] };
  await check(signal);
}

form.addEventListener("input", markStale);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  run(check);
});
form.addEventListener("reset", (event) => {
  event.preventDefault(); // it would also clear the key
  run(startOver);
  claim.text.focus();
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});

byId("source-choose").addEventListener("click", () => byId("source-file").click());
byId("source-file").addEventListener("change", ({ target }) => {
  takeSourceFile(target.files[0]);
  target.value = "";
});

document.addEventListener("paste", (event) => {
  const image = [...event.clipboardData.files].find((file) => file.type.startsWith("image/"));
  // Word and Excel copy a picture of the text along with the text.
  if (!image || event.clipboardData.types.includes("text/rtf")) return;
  event.preventDefault();
  const focused = [claim, evidence].find((side) => side.card.contains(document.activeElement));
  takeImage(focused ?? (claim.image ? evidence : claim), image);
});
for (const type of ["dragover", "drop"]) {
  // A file that is dropped beside a card would open in place of the page.
  document.addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

for (const example of EXAMPLES) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: example.title });
  button.addEventListener("click", () => run((signal) => tryExample(example, signal)));
  byId("examples").append(button);
}

// A missing key shows its box. Other problems can wait until there is something to check.
call("v1/model").then(showModel, () => {});
