// Showing a verdict. Text from users and from the service only ever becomes text nodes.

import { inPlainWords } from "./service.js";

const CONTEXT = 220; // characters that stay in view on each side of a passage
const SHORTEST_FOLD = 300;

const ANSWERS = {
  Support_Multimodal: "Supports, images alike",
  Support_Text: "Supports, text only",
  Insufficient_Multimodal: "Does not settle, images alike",
  Insufficient_Text: "Does not settle",
  Refute: "Contradicts",
};
const HEADLINES = {
  Support: ["The evidence supports this claim", "The evidence may support this claim"],
  Insufficient: ["The evidence does not settle this claim", "The evidence may not settle this claim"],
  Refute: ["The evidence contradicts this claim", "The evidence may contradict this claim"],
};

const byId = (id) => document.getElementById(id);
const stanceOf = (label) => label.split("_")[0];

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function percent(share) {
  if (share < 0.005) return "<1%";
  return share >= 0.995 ? ">99%" : `${Math.round(share * 100)}%`;
}

/** `pair` is what was sent: the form may have changed since. */
export function show(verdict, pair) {
  const stance = stanceOf(verdict.label);
  const unsure = verdict.needs_review;
  Object.assign(byId("result").dataset, { stance, label: verdict.label });
  byId("result").classList.toggle("unsure", unsure);
  byId("certainty").textContent = unsure ? "Unsure: this needs your review" : `${percent(verdict.confidence)} confident`;
  byId("headline").textContent = HEADLINES[stance][Number(unsure)];
  byId("detail").textContent = detail(verdict, pair);
  byId("warnings").replaceChildren(...verdict.warnings.map((warning) => element("li", {}, inPlainWords(warning))));

  const passagesIn = (source) => verdict.passages.filter((passage) => passage.source === source);
  const title = stance === "Insufficient" ? "The closest that the evidence comes" : "What the verdict rests on";
  byId("reading-title").textContent = passagesIn("document").length ? title : "The evidence";
  showText("reading", pair.document, passagesIn("document"));
  showText("reading-ocr", passagesIn("document_ocr").length ? verdict.document_ocr : "", passagesIn("document_ocr"));
  showImages(verdict, pair);
  byId("probabilities").replaceChildren(...Object.keys(ANSWERS).map((label) => probability(label, verdict)));
  byId("welcome").hidden = true;
  byId("result").hidden = false;
}

export function clear() {
  byId("result").hidden = true;
  byId("welcome").hidden = false;
}

function detail(verdict, pair) {
  const sentences = [];
  if (verdict.needs_review) sentences.push("Read the evidence yourself before you rely on this.");
  if (pair.claim_image && pair.document_image && verdict.label !== "Refute") {
    const alike = verdict.label.endsWith("_Multimodal");
    sentences.push(alike ? "The two images look alike." : "The images differ, so nothing here vouches for the post's picture.");
  }
  return sentences.join(" ");
}

function showText(id, text, passages) {
  byId(`${id}-part`).hidden = !text.trim();
  // Offsets count code points. A string's own indices count an emoji as two.
  const characters = Array.from(text);
  const nodes = [];
  let done = 0;
  for (const { start, end } of passages.toSorted((a, b) => a.start - b.start)) {
    if (end <= done) continue;
    const from = Math.max(start, done);
    nodes.push(...folded(characters.slice(done, from), done ? CONTEXT : 0, CONTEXT));
    nodes.push(element("mark", {}, characters.slice(from, end).join("")));
    done = end;
  }
  nodes.push(...folded(characters.slice(done), done ? CONTEXT : 3 * CONTEXT, 0));
  byId(id).replaceChildren(...nodes);
}

/** A stretch of text with about `head` and `tail` characters in view, and a button for what lies between. */
function folded(characters, head, tail) {
  if (characters.length < head + tail + SHORTEST_FOLD) return [characters.join("")];
  const atSpace = (index) => index + Math.max(0, characters.slice(index, index + 30).indexOf(" "));
  const from = head ? atSpace(head) : 0;
  const to = atSpace(characters.length - tail);
  const label = `… show ${(to - from).toLocaleString("en")} more characters`;
  const button = element("button", { type: "button", className: "link" }, label);
  button.addEventListener("click", () => {
    const rest = element("span", { tabIndex: -1 }, characters.slice(from, to).join(""));
    button.replaceWith(rest);
    rest.focus({ preventScroll: true, focusVisible: false });
  });
  return [characters.slice(0, from).join(""), button, characters.slice(to).join("")];
}

function showImages(verdict, pair) {
  byId("images-part").hidden = !(pair.claim_image || pair.document_image);
  for (const side of ["claim", "document"]) {
    const image = pair[`${side}_image`];
    byId(`${side}-shown`).parentElement.hidden = !image;
    if (image) byId(`${side}-shown`).src = image;
  }
  byId("similarity").hidden = verdict.image_similarity === null;
  byId("similarity").firstElementChild.textContent = verdict.image_similarity?.toFixed(2) ?? "";
}

function probability(label, verdict) {
  const share = verdict.probabilities[label];
  const bar = element("div", { className: "bar" });
  bar.style.setProperty("--share", `${share * 100}%`);
  const cells = [element("th", { scope: "row" }, ANSWERS[label]), element("td", {}, bar), element("td", {}, percent(share))];
  const row = element("tr", { className: label === verdict.label ? "chosen" : "" }, ...cells);
  row.dataset.stance = stanceOf(label);
  return row;
}
