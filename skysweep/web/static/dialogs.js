import { button, byId, element } from "./dom.js";

const TOAST_MS = 8000;

let toastTimer;

// A refusal stays until it is closed, or until something else is done.
export function toast(text, refusal = false) {
  const node = byId("toast");
  const close = () => node.replaceChildren();
  node.replaceChildren(element("p", { className: refusal ? "refusal" : "" }, text, refusal && button("OK", close)));
  clearTimeout(toastTimer);
  if (!refusal) toastTimer = setTimeout(close, TOAST_MS);
}

// For a button with no form of its own to show a refusal in.
export const attempt =
  (work) =>
  async (...given) => {
    try {
      await work(...given);
    } catch (error) {
      toast(error.message, true);
    }
  };

export function openDialog(title, ...content) {
  const dialog = element("dialog", { ariaLabel: title });
  dialog.addEventListener("close", () => dialog.remove());
  const close = button("×", () => dialog.close(), { className: "close", ariaLabel: "Close" });
  dialog.append(element("h2", {}, title), ...content.filter(Boolean), close);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

// Sends a form once at a time. A refusal is shown in the form, which keeps what was typed.
export function handleForm(form, submit) {
  let busy = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    const refusal = form.querySelector("[role=alert]");
    refusal.textContent = "";
    form.ariaBusy = busy = true;
    try {
      await submit(new FormData(form, event.submitter));
    } catch (error) {
      refusal.textContent = error.message;
    }
    form.ariaBusy = busy = false;
  };
}

export function ask(title, fields, verb, submit) {
  const form = element(
    "form",
    {},
    ...fields,
    element("p", { role: "alert" }),
    element(
      "div",
      { className: "buttons" },
      verb && element("button", { className: "primary" }, verb),
      button("Cancel", () => dialog.close()),
    ),
  );
  const dialog = openDialog(title, form);
  handleForm(form, async (values) => {
    await submit(values);
    dialog.close();
  });
  return dialog;
}

export const paragraph = (text) => element("p", {}, text);
export const field = (label, name, properties = {}) =>
  element("label", {}, label, element("input", { name, autocomplete: "off", ...properties }));
export const choice = (label, name, options) =>
  element(
    "label",
    {},
    label,
    element("select", { name }, ...Object.entries(options).map(([value, text]) => new Option(text, value))),
  );

// A button that shows a value, and copies it.
export function copier(label, text = "") {
  const value = element("code", {}, text);
  const hint = element("small", { ariaLive: "polite" }, "Copy");
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(value.textContent);
      hint.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(value);
      hint.textContent = "Selected";
    }
    setTimeout(() => (hint.textContent = "Copy"), 1500);
  };
  return element(
    "button",
    { type: "button", className: "copier", onclick: copy },
    element("span", {}, label),
    value,
    hint,
  );
}
