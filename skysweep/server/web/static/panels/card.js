import { get } from "../api.js";
import { copier } from "../dialogs.js";
import { button, byId, element, fill, quiet, warning, write } from "../dom.js";
import { ago, clock, confidence, count, decimal, metres } from "../format.js";
import { REASONS, describe, doing, symbol } from "../kinds.js";
import { crop, viewClip, viewFrame } from "./pictures.js";

const FORMATS = { decimal: "Degrees", degrees_minutes: "Minutes", utm: "UTM", mgrs: "MGRS" };
const RETRY_MS = 2000;
const VERDICTS = { agrees: "sees a person", unsure: "unsure", doubts: "doubts that this is a person" };

const DEEDS = {
  add: () => "Added by hand",
  confirm: () => "Confirmed",
  dismiss: ({ reason }) => `Dismissed: ${REASONS[reason].toLowerCase()}`,
  assign: ({ team }) => `Assigned to ${team}`,
  rescue: () => "Marked rescued",
  reopen: () => "Reopened",
  move: ({ latitude, longitude }) => `Moved to ${decimal([longitude, latitude])}`,
  merge: (entry) => (entry.from ? `Took in #${entry.from}` : `Merged into #${entry.into}`),
  split: (entry) => (entry.from ? `Split from #${entry.from}` : `Split off #${entry.into}`),
  undo: ({ undid }) => `Undid: ${undid}`,
  note: () => "Added a note",
};

// An entry of an incident's history, in words.
export const deed = (entry) => DEEDS[entry.action]?.(entry) ?? entry.action;
export const signature = ({ by, at }) => quiet(`${by} · ${clock(at)}`);

export const runText = (run) =>
  `${clock(run.first_seen)} · ${count(run.sightings, "sighting")} · ${confidence(run.score)}`;

// The selected incident. What events do not carry (formats, passes, history) is fetched for it alone.
export class Card {
  #page;
  #detail = null;
  #asking = null;
  #failed = false;
  #run = null; // The pass whose crops are shown, if not the best.
  #shownId = null;
  #copiers = Object.entries(FORMATS).map(([format, name]) => [format, copier(name)]);

  constructor(page) {
    this.#page = page;
    byId("position").append(...this.#copiers.map(([, node]) => node));
    const footage = (kind) => [`incidents/${page.selected}/${kind}`, this.#run ? { run: this.#run } : {}];
    byId("frame").onclick = () => viewFrame(`#${page.selected}: whole frame`, ...footage("frame"));
    byId("clip").onclick = () => viewClip(`#${page.selected}: video`, ...footage("clip"));
  }

  show() {
    const { incident } = this.#page;
    if (incident?.id !== this.#shownId) {
      [this.#shownId, this.#detail, this.#run] = [incident?.id, null, null];
      byId("incident").scrollTop = 0;
    }
    if (!incident) return;
    if (!(this.#detail?.properties.revision >= incident.revision)) this.#fetch(incident.id);
    const { id, kind, at, sightings } = incident;
    const { runs = [], history = [], undoes } = this.#detail?.properties ?? {};
    fill(byId("card-title"), [id, describe(incident)], () => [
      symbol(kind),
      `#${id}`,
      element("span", {}, describe(incident)),
    ]);
    const seen = `${confidence(incident.confidence)} confident · last seen ${ago(incident.last_seen)}`;
    write(byId("verdict"), sightings ? seen : "Added by hand: no drone has seen anyone here.");
    fill(byId("action"), [incident.action, !sightings], () => [
      incident.urgent ? warning(doing(incident)) : doing(incident) || (sightings && quiet("Action unknown")),
    ]);
    write(byId("opinion"), opinionText(incident.second_opinion));
    fill(byId("notes"), incident.notes, () =>
      incident.notes.toReversed().map((note) => element("li", {}, element("q", {}, note.text), signature(note))),
    );
    const next = this.#detail?.properties.edit === incident.edit && undoes;
    write(byId("undo"), next ? `Undo ${next.action}` : "Undo");
    byId("frame").hidden = byId("clip").hidden = !incident.best;
    byId("zoom").hidden = !at;
    this.#showCrops(incident, runs);
    this.#showPosition(incident);
    fill(byId("history"), [id, history.length, incident.notes.length], () =>
      history.length
        ? history.toReversed().map((entry) => historyRow(entry, incident.notes))
        : [element("li", {}, quiet("Nothing yet"))],
    );
  }

  #showCrops(incident, runs) {
    const run = runs.find(({ key }) => key === this.#run);
    const figure = (view, caption) => {
      const options = { view, ...(run && { run: run.key, v: run.score }) };
      return element(
        "figure",
        {},
        crop(incident, `${caption} crop of #${incident.id}`, options),
        element("figcaption", {}, caption),
      );
    };
    const version = [incident.id, incident.best?.score, run?.key, run?.score];
    fill(byId("crops"), version, () =>
      incident.picture ? [figure("enhanced", "Enhanced"), figure("raw", "Raw")] : [],
    );
    const row = (each) => {
      const choose = () => {
        this.#run = each.key;
        byId("incident").scrollTop = 0;
        this.show();
      };
      const lines = element("span", { className: "lines" }, element("strong", {}, each.drone), quiet(runText(each)));
      const node = button(crop(incident, "", { run: each.key, v: each.score }), choose, { className: "row" });
      node.append(lines);
      return element("li", {}, node);
    };
    fill(byId("runs"), [incident.id, runs], () =>
      runs.length ? runs.map(row) : [element("li", {}, quiet(incident.drones.join(", ") || "No drone"))],
    );
  }

  #showPosition({ at, error_m, speed_m_s, heading_deg, caveats, other_positions }) {
    // The formats lag the pin by one request. Once that fails, they must not be read out.
    const current = `${this.#detail?.geometry?.coordinates}` === `${at}` || !this.#failed;
    const values = (current && this.#detail?.properties.coordinates) || { decimal: at && decimal(at) };
    byId("position").hidden = !at;
    for (const [format, node] of this.#copiers) {
      write(node.querySelector("code"), values[format] ?? "");
      node.disabled = !values[format];
    }
    const moving = speed_m_s && `Moving at ${speed_m_s} m/s, heading ${heading_deg}°`;
    write(byId("precision"), at && error_m ? `Within ${metres(error_m)}, nine times in ten` : "");
    const doubts = [!at && "No position: this video had no usable telemetry", moving, ...caveats].filter(Boolean);
    fill(byId("caveats"), doubts, () =>
      doubts.map((text) => element("li", {}, warning(text[0].toUpperCase() + text.slice(1)))),
    );
    fill(byId("other-positions"), other_positions, () => other_positions.map(otherPositionRow));
  }

  async #fetch(id) {
    if (this.#asking === id) return;
    this.#asking = id;
    const detail = await get(`incidents/${id}`).catch(() => null);
    const done = () => this.#asking === id && (this.#asking = null);
    this.#failed = detail?.id !== id;
    if (this.#failed) return setTimeout(done, RETRY_MS);
    if (id === this.#shownId) {
      this.#detail = detail;
      this.show();
    }
    done();
  }
}

function opinionText(opinion) {
  if (!opinion) return "";
  const before = `${confidence(opinion.confidence_before)}${opinion.lowered_alert ? " and an alert" : ""} without it`;
  return `Second opinion: ${VERDICTS[opinion.verdict]} (${before})`;
}

function otherPositionRow({ source, coordinates, error_m, distance_m }) {
  const who = source === "drones" ? "the drones" : "hand";
  const text = `Also placed by ${who}, ${metres(distance_m)} away`;
  return element("li", {}, text, copier(`± ${metres(error_m)}`, decimal(coordinates)));
}

// A note that was undone is no longer among the notes, so the history keeps its text.
function historyRow(entry, notes) {
  const isGone = entry.text && !notes.some(({ at, text }) => at === entry.at && text === entry.text);
  return element("li", {}, element("span", {}, deed(entry)), isGone && element("q", {}, entry.text), signature(entry));
}
