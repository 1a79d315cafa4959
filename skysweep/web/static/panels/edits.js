import { get, send } from "../api.js";
import { ask, attempt, field, paragraph, toast } from "../dialogs.js";
import { byId, element, quiet } from "../dom.js";
import { metres } from "../format.js";
import { REASONS, describe } from "../kinds.js";
import { distanceM } from "../map/shapes.js";
import { runText } from "./card.js";
import { crop } from "./pictures.js";

const NEIGHBOURS = 4;

const AVAILABLE = {
  confirm: ({ status }) => status === "new" || status === "dismissed", // A late key must not call a team off.
  rescue: ({ status }) => status !== "rescued",
  reopen: ({ status }) => status !== "new",
  undo: ({ can_undo }) => can_undo,
  split: ({ sightings }) => sightings > 1,
};

// A form that is sent again, after the answer was lost, takes effect once.
const requestId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

// What a coordinator does to incidents.
export class Edits {
  #page;
  #buttons = [...document.querySelectorAll("[data-action]")];
  #queued = Promise.resolve();
  #mine = new Map(); // By "id edit": the count that this page's own edit of that state led to.
  #shown;

  constructor(page) {
    this.#page = page;
    for (const control of this.#buttons) {
      const { action } = control.dataset;
      control.onclick = attempt(() => {
        const incident = this.#shown;
        const edit = this.#editor(incident, action);
        return this[action] ? this[action](incident, edit) : edit();
      });
    }
    byId("add").onclick = () => this.#add();
  }

  show() {
    const incident = (this.#shown = this.#page.incident);
    if (incident)
      for (const control of this.#buttons) control.disabled = AVAILABLE[control.dataset.action]?.(incident) === false;
  }

  dismiss({ id }, edit) {
    const reasons = Object.entries(REASONS).map(([value, text], index) =>
      element(
        "button",
        { name: "reason", value, ariaKeyShortcuts: index + 1 },
        element("kbd", { ariaHidden: true }, `${index + 1}`),
        text,
      ),
    );
    const hint = quiet(
      "An object stays quiet on later passes, unless something stronger shows there. The other reasons never silence a place.",
    );
    const dialog = ask(
      `Dismiss #${id}: what is it?`,
      [element("div", { className: "options" }, ...reasons), hint],
      null,
      (values) => edit({ reason: values.get("reason") }),
    );
    dialog.onkeydown = (event) => event.repeat || reasons[event.key - 1]?.click();
  }

  assign({ id, team }, edit) {
    const teams = new Set([...this.#page.feed.incidents.values()].map((each) => each.team).filter(Boolean));
    const name = field("Team", "team", { required: true, maxLength: 60, value: team ?? "" });
    name.control.setAttribute("list", "teams");
    const known = element("datalist", { id: "teams" }, ...[...teams].sort().map((each) => new Option(each)));
    ask(`Assign #${id}`, [name, known], "Assign", (values) => edit({ team: values.get("team") }));
    name.control.select();
  }

  note({ id }, edit) {
    const text = element("textarea", { name: "text", required: true, maxLength: 1000, rows: 3 });
    text.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      text.form.requestSubmit();
    };
    ask(`Note on #${id}`, [element("label", {}, "Note", text)], "Save note", () => edit({ text: text.value }));
  }

  move({ id }, edit) {
    this.#page.picker.position(`Move #${id}`, "Move here", [], edit);
  }

  merge({ id, at }, edit) {
    const into = field("Number of the incident to keep", "into", { type: "number", min: 1, required: true });
    const others = [...this.#page.feed.incidents.values()].filter((each) => at && each.at && each.id !== id);
    const nearest = others
      .map((each) => [distanceM(at, each.at), each])
      .sort(([a], [b]) => a - b)
      .slice(0, NEIGHBOURS);
    const rows = nearest.map(([apartM, other]) => {
      const lines = element(
        "span",
        { className: "lines" },
        element("strong", {}, `#${other.id}`),
        quiet(`${metres(apartM)} away · ${describe(other)}`),
      );
      const choose = () => (into.control.value = other.id);
      return element(
        "button",
        { type: "button", className: "row", onclick: choose },
        other.picture && crop(other, ""),
        lines,
      );
    });
    ask(`#${id} is the same person as`, [into, element("div", {}, ...rows)], "Merge", async () => {
      const kept = await edit({ into: into.control.valueAsNumber });
      this.#page.select(kept.id);
    });
  }

  async split(incident, edit) {
    const { runs } = (await get(`incidents/${incident.id}`)).properties;
    if (runs.length < 2)
      throw new Error(
        `#${incident.id} was seen on one pass only, so it cannot be split. Add the second person by hand.`,
      );
    const rows = runs.map((run) =>
      element(
        "label",
        { className: "row" },
        element("input", { type: "checkbox", name: "runs", value: run.key }),
        crop(incident, "", { run: run.key }),
        element("span", { className: "lines" }, element("strong", {}, run.drone), quiet(runText(run))),
      ),
    );
    ask(
      `Split #${incident.id}`,
      [paragraph("Tick the passes that saw someone else."), element("div", {}, ...rows)],
      "Split",
      async (values) => {
        if (!values.has("runs")) throw new Error("Tick at least one pass");
        const { history } = (await edit({ runs: values.getAll("runs") })).properties;
        toast(`The other person is now #${history.at(-1).into}`);
      },
    );
  }

  #add() {
    const note = field("Note (optional)", "note", { maxLength: 1000 });
    const request_id = requestId();
    this.#page.picker.position("Add a person", "Add here", [note], async (place, values) => {
      const added = await send("POST", "incidents", { ...place, request_id, note: values.get("note") || undefined });
      this.#page.feed.keep(added);
      this.#page.select(added.id);
    });
  }

  // The function that sends one edit. It names the state that the coordinator saw on starting, so the server
  // refuses it if someone else has acted since. Once that has been said, sending again goes ahead.
  #editor({ id, edit: seen }, action) {
    const { feed, draw } = this.#page;
    const request_id = requestId();
    const sendEdit = async (details) => {
      while (this.#mine.has(`${id} ${seen}`)) seen = this.#mine.get(`${id} ${seen}`);
      try {
        const reply = await send("POST", `incidents/${id}/edits`, { action, edit: seen, request_id, ...details });
        if (reply.id === id && reply.properties.edit === seen + 1) this.#mine.set(`${id} ${seen}`, seen + 1);
        feed.keep(reply);
        draw();
        toast(action === "note" ? `Note saved on #${id}` : `#${reply.id}: ${describe(feed.incidents.get(reply.id))}`);
        return reply;
      } catch (error) {
        if (error.status === 409) {
          feed.keep(await get(`incidents/${id}`));
          const now = feed.incidents.get(id)?.edit ?? seen;
          if (now !== seen) error.message += ". Yours was not saved: repeat it to go ahead anyway.";
          seen = now;
        }
        throw error;
      }
    };
    // Keys pressed faster than the server answers take effect in their order.
    return (details = {}) => {
      const sent = this.#queued.then(() => sendEdit(details));
      this.#queued = sent.catch(() => {});
      return sent;
    };
  }
}
