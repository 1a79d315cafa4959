import { explainWait, openDialog, sendingForm, toast } from "./dialogs.js";
import { byId, element } from "./dom.js";
import { KINDS, symbol } from "./kinds.js";

const HELP_ORDER = "jkg/cardnuowvzmsphf?";
const ALIASES = { ArrowDown: "j", ArrowUp: "k" };
const STEPS = ["j", "k"];
const TYPED_INTO = "textarea, select, input:not([type=checkbox], [type=radio])";

const keyOf = (event) => (!event.target.closest("#map, #card") && ALIASES[event.key]) || event.key.toLowerCase();
const controlOf = (key) => document.querySelector(`[data-key="${CSS.escape(key)}"]`);
const topDialog = () => [...document.querySelectorAll("dialog[open]")].at(-1);

// A key presses the button that has it as `data-key`, so whatever is hidden from a role is hidden from its keyboard.
// While a form is open, keys are the form's.
export function listenToKeys(picker, onEscape) {
  for (const control of document.querySelectorAll("[data-key]")) {
    control.ariaKeyShortcuts = control.dataset.key;
    control.title = `${control.dataset.help} (${control.dataset.key.toUpperCase()})`;
  }
  const route = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const dialog = topDialog();
    const sending = sendingForm(dialog ?? byId("picker"));
    const typing = event.target.matches(TYPED_INTO);
    if (sending && (!typing || sending.contains(event.target))) return keyWhileSending(sending, event);
    if (dialog) return;
    if (event.key === "Escape" && event.target.closest("#find")) return event.target.blur();
    if (event.key === "Escape") return document.querySelector(":popover-open") || picker.cancel() || onEscape();
    if (typing) return;
    if (picker.isOpen) return picker.takeKey(event);
    const key = keyOf(event);
    const control = controlOf(key);
    if (!control || (event.repeat && !STEPS.includes(key))) return;
    event.preventDefault();
    if (control.matches("input")) control.focus();
    else if (control.checkVisibility() || "always" in control.dataset) control.click();
  };
  addEventListener("keydown", route, { capture: true }); // Before the map, which takes a minus sign for its zoom.
}

// A step waits for the answer, or the next verdict would fall on the wrong incident. Any other key may be text that
// was meant for the form, so it is never acted on.
function keyWhileSending(form, event) {
  const key = keyOf(event);
  if (key !== "escape" && (key.length > 1 || key === " ")) return;
  event.preventDefault();
  if (key === "escape") return explainWait(form);
  if (!STEPS.includes(key)) return toast("Keys pressed while a form was saving were ignored, except J and K.", true);
  const step = ({ detail: saved }) => saved && !topDialog() && controlOf(key).click();
  form.addEventListener("settled", step, { once: true });
  // Once the form waits in the background, the coordinator has moved on.
  form.closest("dialog")?.addEventListener("close", () => form.removeEventListener("settled", step));
}

export function showHelp() {
  const row = (term, text) => [element("dt", {}, term), element("dd", {}, text)];
  const keys = [...document.querySelectorAll("[data-key]")]
    .filter((control) => !control.closest("[data-needs][hidden]"))
    .sort((a, b) => HELP_ORDER.indexOf(a.dataset.key) - HELP_ORDER.indexOf(b.dataset.key))
    .flatMap(({ dataset }) => row(element("kbd", {}, dataset.key.toUpperCase()), dataset.help));
  const dialog = openDialog(
    "Keys and symbols",
    element(
      "div",
      { className: "columns" },
      element("dl", {}, ...keys, ...row(element("kbd", {}, "Esc"), "Close or cancel")),
      element(
        "dl",
        {},
        ...Object.entries(KINDS).flatMap(([kind, { name }]) => row(symbol(kind), name)),
        ...row("7", "The number to say over the radio"),
        ...row("×3", "Three close together, with the symbol of the most urgent. Click to part them."),
        ...row("○", "On the map, small grey rings are weak sightings"),
        ...row("◯", "A person is inside the coloured circle nine times in ten"),
      ),
    ),
  );
  dialog.className = "wide";
}
