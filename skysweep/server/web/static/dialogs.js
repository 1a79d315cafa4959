import { button, byId, element } from "./dom.js";

const TOAST_MS = 8000;
const SLOW_MS = 700;

const toasts = new Map(); // Each topic has at most one message.

// A message replaces the last one on its topic. A refusal stays until then, or until it is closed.
export function toast(text, refusal = false, topic = text) {
  const node = element("p", { className: refusal ? "refusal" : "" }, text);
  const close = (name) => {
    toasts.get(name).remove();
    toasts.delete(name);
  };
  if (refusal) node.append(button("OK", () => close(topic)));
  else setTimeout(() => toasts.get(topic) === node && close(topic), TOAST_MS);
  for (const [name, old] of toasts) if (name === topic || !old.matches(".refusal")) close(name);
  toasts.set(topic, node);
  byId("toast").append(node);
}

// Runs the request of a button that has no form, so a refusal is shown as a toast.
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
  dialog.addEventListener("close", () => dialog.open || sendingForm(dialog) || dialog.remove());
  const close = button("×", () => dialog.close(), { className: "close cancels", ariaLabel: "Close" });
  dialog.append(element("h2", {}, title), ...content.filter(Boolean), close);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

// The form within `node` whose request is under way, if any.
export const sendingForm = (node) => node?.querySelector("form[aria-busy=true]");

// Says why nothing is cancelled: a request that has been sent cannot be called back.
export const explainWait = (form) => (form.querySelector(".sending").hidden = false);

// Sends a form once at a time, and until the answer offers no way to cancel. A refusal is shown in the form, which
// keeps what was typed. The form then gets a `settled` event, whose detail says whether it succeeded.
export function handleForm(form, submit) {
  const refusal = form.querySelector("[role=alert]");
  const wait = element("p", { className: "sending", role: "status", hidden: true });
  wait.append("This has been sent, so it cannot be cancelled. Waiting for the server.");
  refusal.after(wait);
  const setBusy = (busy) => {
    form.ariaBusy = busy;
    wait.hidden = true;
    for (const control of (form.closest("dialog") ?? form).querySelectorAll(".cancels")) control.disabled = busy;
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    const values = new FormData(form, event.submitter);
    const timer = setTimeout(explainWait, SLOW_MS, form);
    let saved = false;
    refusal.textContent = "";
    setBusy(true);
    try {
      await submit(values);
      saved = true;
    } catch (error) {
      refusal.textContent = error.message;
    }
    clearTimeout(timer);
    setBusy(false);
    form.dispatchEvent(new CustomEvent("settled", { detail: saved }));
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
      button("Cancel", () => dialog.close(), { className: "cancels" }),
    ),
  );
  const dialog = openDialog(title, form);
  handleForm(form, submit);

  // An archive can take minutes, and the search must go on meanwhile. A tablet's Back button also hides a dialog.
  const topic = Symbol();
  form.querySelector(".sending").append(button("Wait in the background", () => dialog.close()));
  dialog.addEventListener("close", () => {
    if (sendingForm(dialog)) toast(`“${title}” is not cancelled: it is still under way.`, true, topic);
  });
  form.addEventListener("settled", ({ detail: saved }) => {
    if (dialog.open) return saved && dialog.close();
    if (saved) toast(`“${title}” is done.`, false, topic);
    else toast(`“${title}”: ${form.querySelector("[role=alert]").textContent}`, true, topic);
    // What was typed must not be lost.
    if (saved) dialog.remove();
    else dialog.showModal();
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
