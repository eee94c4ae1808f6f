// Calls to the API. Addresses are relative, so the page also works under a route prefix.

const keyBox = document.getElementById("key-box");
const key = document.getElementById("key");

key.value = sessionStorage.getItem("key") ?? "";
keyBox.hidden = !key.value;
key.addEventListener("input", () => sessionStorage.setItem("key", key.value));

/** Something to tell the user. `field` is the id of the control at fault, if one is. */
export class Problem extends Error {
  constructor(message, field = null) {
    super(message);
    this.field = field;
  }
}

/** GET, or POST if there is a body. Resolves to the JSON answer, and rejects with a Problem. */
export async function call(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, and the service hashes the key's UTF-8.
  if (key.value) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key.value))}`;
  let response;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
  } catch {
    throw new Problem("The service does not answer. Is it still running?");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (response.status === 401) {
    keyBox.hidden = false;
    throw new Problem(key.value ? "That API key is not the right one." : "Enter the API key first.", "key");
  }
  throw new Problem(answer?.error ?? `The service answered with status ${response.status}.`, answer?.field);
}

export function dataUri(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Problem("That file could not be opened."));
    reader.readAsDataURL(file);
  });
}

const NAMES = {
  claim: "The claim",
  claim_image: "The claim's image",
  claim_ocr: "The claim's image",
  document: "The evidence",
  document_image: "The evidence's image",
  document_ocr: "The evidence's image",
  source: "The source",
};

/** Errors and warnings start with the API's name for a field. Put the page's name there. */
export function inPlainWords(message) {
  return message.replace(/^(\w+): /, (start, field) => (Object.hasOwn(NAMES, field) ? `${NAMES[field]}: ` : start));
}
