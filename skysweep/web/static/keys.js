import { openDialog } from "./dialogs.js";
import { element } from "./dom.js";
import { KINDS, symbol } from "./kinds.js";

const HELP_ORDER = "jkg/cardnuowvzmsphf?";
const ALIASES = { ArrowDown: "j", ArrowUp: "k" };

// A key presses the button that has it as `data-key`, so whatever is hidden from a role is hidden from its keyboard.
export function listenToKeys(onEscape) {
  for (const control of document.querySelectorAll("[data-key]")) {
    control.ariaKeyShortcuts = control.dataset.key;
    control.title = `${control.dataset.help} (${control.dataset.key.toUpperCase()})`;
  }
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (event.key === "Escape" && event.target.closest("#find")) return event.target.blur();
    if (event.key === "Escape") return document.querySelector(":popover-open") || onEscape();
    if (event.target.matches("textarea, select, input:not([type=checkbox])")) return;
    const key = (!event.target.closest("#map, #card") && ALIASES[event.key]) || event.key.toLowerCase();
    const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (!control || (event.repeat && !"jk".includes(key))) return;
    event.preventDefault();
    if (control.matches("input")) control.focus();
    else if (control.checkVisibility() || "always" in control.dataset) control.click();
  });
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
