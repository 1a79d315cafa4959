import { explainWait, field, handleForm, sendingForm } from "../dialogs.js";
import { button, byId, element } from "../dom.js";
import { decimal, parsePosition } from "../format.js";

// A form over the map, for what is pointed at on it: a position, or the corners of an area.
export class Picker {
  #page;
  #field; // The field that was last typed in.

  constructor(page) {
    this.#page = page;
  }

  position(title, verb, fields, submit) {
    const place = field("Latitude, longitude", "position", { required: true });
    const input = place.control;
    const mark = (at) => this.#page.chart?.sketch([at]);
    input.onchange = () => {
      try {
        mark(parsePosition(input.value));
      } catch {} // Sending the form says what is wrong.
    };
    const pick = (at) => {
      input.value = decimal(at);
      mark(at);
      this.#focus();
    };
    const prompt = `${title}: tap the map, or type the position`;
    const error = field("Within (m)", "error_m", { type: "number", value: 10, min: 1, max: 10_000, required: true });
    this.#open(prompt, [place, error, ...fields], verb, pick, (values) => {
      const [longitude, latitude] = parsePosition(values.get("position"));
      return submit({ latitude, longitude, error_m: +values.get("error_m") }, values);
    });
  }

  outline(submit) {
    const corners = [];
    const change = (edit) => {
      edit();
      this.#page.chart.sketch(corners);
      this.#focus();
    };
    const fields = [
      field("Name", "name", { required: true, maxLength: 60 }),
      button("Undo corner", () => change(() => corners.pop())),
    ];
    const pick = (at) => change(() => corners.push(at));
    this.#open("New search area: tap each corner on the map", fields, "Save area", pick, (values) => {
      if (corners.length < 3) throw new Error("An area needs at least three corners");
      return submit(corners, values.get("name"));
    });
  }

  get isOpen() {
    return byId("picker").hasChildNodes();
  }

  // Dragging the map takes the focus away, but what is typed next is still meant for the form.
  takeKey(event) {
    const pressesButton = event.key === " " && event.target.matches("button, summary, input");
    if ((event.key.length > 1 && event.key !== "Backspace") || pressesButton) return;
    event.stopPropagation();
    this.#field.focus();
  }

  // Returns whether a form was open. One that has been sent stays until its answer.
  cancel() {
    const sending = sendingForm(byId("picker"));
    if (sending) {
      explainWait(sending);
      return true;
    }
    const wasOpen = this.isOpen;
    byId("picker").replaceChildren();
    const { chart } = this.#page;
    if (chart) {
      chart.onPick = null;
      chart.sketch([]);
      chart.map.doubleClickZoom.enable();
    }
    return wasOpen;
  }

  #open(prompt, fields, verb, onPick, submit) {
    this.cancel();
    if (this.isOpen) return;
    const buttons = [
      element("button", { className: "primary" }, verb),
      button("Cancel", () => this.cancel(), { className: "cancels" }),
    ];
    const form = element(
      "form",
      { ariaLabel: prompt },
      element("strong", {}, prompt),
      ...fields,
      ...buttons,
      element("p", { role: "alert" }),
    );
    handleForm(form, submit);
    form.addEventListener("settled", ({ detail: saved }) => saved && this.cancel());
    this.#field = form.querySelector("input");
    form.addEventListener("focusin", ({ target }) => target.matches("input") && (this.#field = target));
    byId("picker").append(form);
    this.#focus();
    const { chart } = this.#page;
    if (chart) {
      chart.onPick = onPick;
      chart.map.doubleClickZoom.disable();
    }
  }

  // On a tablet, the keyboard would cover the map.
  #focus() {
    if (matchMedia("(pointer: fine)").matches) byId("picker").querySelector("input").focus();
  }
}
