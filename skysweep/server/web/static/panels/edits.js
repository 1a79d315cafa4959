import { get, send } from "../api.js";
import { ask, attempt, field, paragraph, toast } from "../dialogs.js";
import { byId, element, quiet } from "../dom.js";
import { REASONS, describe } from "../kinds.js";
import { deed, runText, signature } from "./card.js";
import { askToMerge } from "./merge.js";
import { crop } from "./pictures.js";

const AVAILABLE = {
  confirm: ({ status }) => status === "new" || status === "dismissed", // A late key must not call a team off.
  rescue: ({ status }) => status !== "rescued",
  reopen: ({ status }) => status !== "new",
  undo: ({ can_undo }) => can_undo,
  split: ({ sightings }) => sightings > 1,
};

// A form that is sent again, after the answer was lost, takes effect once.
const requestId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

const entryKey = (id, { at }) => `${id} ${at}`;

// What a coordinator does to incidents.
export class Edits {
  #page;
  #buttons = [...document.querySelectorAll("[data-action]")];
  #queued = Promise.resolve();
  #mine = new Map(); // From "id edit" to the incident's edit count after this page's own edit of that state.
  #made = new Set(); // The entries of histories that this page made. A name will not do: desks can share a token.
  #notes = new Set(); // The notes that this page has reported as saved.
  #undoing = new Set();
  #shown;

  constructor(page) {
    this.#page = page;
    for (const control of this.#buttons) {
      const { action } = control.dataset;
      control.onclick = attempt((event) => {
        if (event.detail > 1) return; // Ignore the second half of a double click.
        const incident = this.#shown;
        const edit = this.#editor(incident, action);
        return this[action] ? this[action](incident, edit) : this.#report(incident, action, edit());
      });
    }
    byId("add").onclick = () => this.#add();
  }

  show() {
    const incident = (this.#shown = this.#page.incident);
    this.#checkNotes();
    if (!incident) return;
    for (const control of this.#buttons) control.disabled = AVAILABLE[control.dataset.action]?.(incident) === false;
    byId("undo").disabled ||= this.#undoing.has(incident.id);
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
      // Nothing was typed that could be lost, so the form does not wait and the next keys act at once.
      (values) => void this.#report({ id }, "dismiss", edit({ reason: values.get("reason") })),
    );
    dialog.onkeydown = (event) => event.repeat || reasons[event.key - 1]?.click();
  }

  assign({ id, team }, edit) {
    const teams = new Set([...this.#page.replica.incidents.values()].map((each) => each.team).filter(Boolean));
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
    ask(`Note on #${id}`, [element("label", {}, "Note", text)], "Save note", async () => {
      const { properties } = await edit({ text: text.value });
      const note = properties.notes.findLast(({ by }) => by === this.#page.replica.me.name);
      if (note) this.#notes.add({ id: properties.id, ...note });
    });
  }

  move({ id }, edit) {
    this.#page.picker.position(`Move #${id}`, "Move here", [], edit);
  }

  merge(incident, edit) {
    askToMerge(this.#page, incident, (target, close) =>
      edit(() => ({ into: target.id, into_edit: this.#afterMine(target.id, target.edit), close })),
    );
  }

  // Takes back at once what this page has just done. Anything else is shown first.
  async undo({ id, edit: seen }) {
    this.#undoing.add(id);
    this.show();
    const work = this.#inTurn(async () => {
      const { undoes, edit, id: now } = (await get(`incidents/${id}`)).properties;
      if (now !== id) throw new Error(`It has been merged into #${now}`);
      if (!undoes) throw new Error("There is nothing to undo");
      const request_id = requestId();
      // Unlike other edits, one that is refused never goes ahead when repeated: it would undo something else.
      const takeBack = async () => {
        const mine = [...this.#notes].find(({ at }) => at === undoes.at);
        this.#notes.delete(mine);
        await this.#send(id, { action: "undo", edit, request_id });
        toast(`#${id}: undid “${deed(undoes)}”`, false, `${id} undo`);
      };
      if (this.#made.has(entryKey(id, undoes)) && edit === this.#afterMine(id, seen)) return takeBack();
      const what = element("p", {}, element("strong", {}, deed(undoes)), " ", signature(undoes));
      const text = undoes.text && element("q", {}, undoes.text);
      ask(`Undo ${undoes.by}'s change to #${id}?`, [what, text], "Undo it", () => this.#inTurn(takeBack));
    });
    await this.#report({ id }, "undo", work);
    this.#undoing.delete(id);
    this.#page.draw();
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
      const { id, properties } = added;
      this.#made.add(entryKey(id, properties.history[0]));
      this.#page.replica.keep(added);
      this.#page.select(id);
    });
  }

  // Reports the refusal of an edit that has no form. It names the incident, since another card may be open by then.
  #report({ id }, action, work) {
    return work.catch((error) => toast(`Could not ${action} #${id}. ${error.message}`, true, `${id} ${action}`));
  }

  // Whoever was told that a note is saved is also told when a colleague takes it back.
  #checkNotes() {
    const { incidents } = this.#page.replica;
    for (const note of this.#notes) {
      const { id } = note;
      const isHeldBy = ({ notes }) => notes.some(({ at, text }) => at === note.at && text === note.text);
      if (!incidents.has(id) || isHeldBy(incidents.get(id))) continue;
      this.#notes.delete(note);
      toast(`Your note on #${id} has been undone at another desk: “${note.text}”`, true);
    }
  }

  // The function that sends one edit. It names the state that the coordinator saw on starting, so the server
  // refuses it if someone else has acted since. Once that has been said, sending again goes ahead.
  // Its details may be a function, which is called when the edit's turn comes.
  #editor({ id, edit: seen }, action) {
    const { replica } = this.#page;
    const request_id = requestId();
    const sendEdit = async (details) => {
      seen = this.#afterMine(id, seen);
      try {
        const reply = await this.#send(id, { action, edit: seen, request_id, ...details });
        const state = `#${reply.id}: ${describe(replica.incidents.get(reply.id))}`;
        toast(action === "note" ? `Note saved on #${id}` : state, false, `${id} ${action}`);
        return reply;
      } catch (error) {
        if (error.status === 409) {
          replica.keep(await get(`incidents/${id}`));
          const now = replica.incidents.get(id)?.edit ?? seen;
          if (now !== seen) error.message += ". Yours was not saved: repeat it to go ahead anyway.";
          seen = now;
        }
        throw error;
      }
    };
    return (details) => this.#inTurn(() => sendEdit(typeof details === "function" ? details() : details));
  }

  async #send(id, body) {
    const { replica, draw } = this.#page;
    const reply = await send("POST", `incidents/${id}/edits`, body);
    const { edit, undoes } = reply.properties;
    if (reply.id === id && edit === body.edit + 1) this.#mine.set(`${id} ${body.edit}`, edit);
    if (undoes?.by === replica.me.name && undoes.action === body.action) this.#made.add(entryKey(reply.id, undoes));
    replica.keep(reply);
    draw();
    return reply;
  }

  // The count of edits that this page's own have led to, from the one that the coordinator saw.
  #afterMine(id, seen) {
    while (this.#mine.has(`${id} ${seen}`)) seen = this.#mine.get(`${id} ${seen}`);
    return seen;
  }

  // Keys pressed faster than the server answers take effect in their order.
  #inTurn(work) {
    const done = this.#queued.then(work);
    this.#queued = done.catch(() => {});
    return done;
  }
}
