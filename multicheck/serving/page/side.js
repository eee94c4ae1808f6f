// One half of the form: a text, an image, and the text in that image.

export class Side {
  /** The image as a data: URI, or null. */
  image = null;

  /** `onFile` gets each file that is chosen for this side or dropped on it. */
  constructor(name, onFile) {
    this.card = document.getElementById(`${name}-side`);
    this.text = document.getElementById(name);
    this.ocr = document.getElementById(`${name}_ocr`);
    this.add = document.getElementById(`${name}_image`);
    this.attached = this.card.querySelector(".attached");

    const chooser = this.card.querySelector(".image-file");
    this.add.addEventListener("click", () => chooser.click());
    chooser.addEventListener("change", () => {
      onFile(chooser.files[0]);
      chooser.value = "";
    });
    this.card.querySelector(".remove").addEventListener("click", () => {
      this.setImage(null);
      this.add.focus();
    });
    this.card.addEventListener("dragover", (event) => {
      this.card.classList.toggle("dragging", event.dataTransfer.types.includes("Files"));
    });
    this.card.addEventListener("dragleave", () => this.card.classList.remove("dragging"));
    this.card.addEventListener("drop", (event) => {
      this.card.classList.remove("dragging");
      if (event.dataTransfer.files.length) onFile(event.dataTransfer.files[0]);
    });
  }

  /** The text that was read belongs to the old image, so it goes with it. */
  setImage(image) {
    const hadFocus = document.activeElement === this.add;
    this.image = image;
    this.ocr.value = "";
    this.ocr.placeholder = "Read for you when you check. You can then correct it.";
    this.add.hidden = image !== null;
    this.attached.hidden = image === null;
    if (image) this.attached.querySelector("img").src = image;
    if (image && hadFocus) this.ocr.focus();
    this.card.dispatchEvent(new Event("input", { bubbles: true }));
  }

  showRead(text) {
    this.ocr.value = text;
    this.ocr.placeholder = text ? "Left blank, it is read again." : "None was read. If there is some, type it here.";
  }

  /** What to send as OCR text. A blank box asks the service to read the image. */
  get givenOcr() {
    return this.ocr.value.trim() ? this.ocr.value : null;
  }
}
