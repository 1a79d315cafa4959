import { get } from "../api.js";
import { attempt, toast } from "../dialogs.js";
import { Views, arrange, button, byId, element, fill, quiet, warning, write } from "../dom.js";
import { ago, confidence, count, metres } from "../format.js";
import { describe, doing, priority, symbol } from "../kinds.js";
import { crop } from "./pictures.js";

const SECTIONS = {
  alert: "Alerts to review",
  unlocated: "Alerts with no position",
  confirmed: "Confirmed, needs a team",
  assigned: "Team sent",
  weak: "Weak sightings",
  rescued: "Rescued",
  dismissed: "Dismissed",
};
const ROWS = 20;
const STILL_MS = 2500;
const ROUGH_M = 30;

const placeOf = (incident) => ({
  id: incident.id,
  section: incident.kind === "alert" && !incident.at ? "unlocated" : incident.kind,
  priority: priority(incident),
});

// The section already says that it is an alert or a weak sighting, so there the action takes those words' place.
function gist(incident) {
  const action = doing(incident);
  if (!action) return [describe(incident)];
  const shown = incident.urgent ? warning(action) : action;
  return incident.status === "new" ? [shown] : [describe(incident), " · ", shown];
}

// The review queue. Only the first rows of each section are in the document.
export class Queue {
  totals = {}; // Incidents of each kind.
  #page;
  #sections = new Map();
  #pinned = null; // The selected row keeps its place whatever becomes of it, so "next" is always the row below.
  #stillUntil = 0; // No row moves while a pointer is at work in the list.
  #stale = true;
  #rows;

  constructor(page) {
    this.#page = page;
    const create = ({ id }) =>
      element(
        "li",
        {},
        button("", () => page.select(id), { className: "row" }),
      );
    this.#rows = new Views(create, (row, { id }) => this.#paint(row.firstChild, id));
    for (const [name, title] of Object.entries(SECTIONS)) {
      const section = {
        places: [],
        shown: [],
        limit: ROWS,
        total: element("span", { className: "count" }),
        list: element("ol", { id: name }),
      };
      section.more = button("Show more", () => this.#extend(section, section.limit + ROWS), { className: "more" });
      const summary = element("summary", {}, element("h2", {}, title), section.total);
      section.node = element(
        "details",
        { open: name !== "dismissed", hidden: true },
        summary,
        section.list,
        section.more,
      );
      byId("queue").append(section.node);
      this.#sections.set(name, section);
    }
    for (const name of ["pointermove", "pointerdown", "wheel", "touchmove"]) {
      byId("queue").addEventListener(name, () => (this.#stillUntil = performance.now() + STILL_MS), { passive: true });
    }
    addEventListener("keydown", () => (this.#stillUntil = 0), { capture: true });
    byId("find").onsubmit = attempt(async (event) => {
      event.preventDefault();
      const { number } = event.target.elements;
      const id = Number(number.value.replace("#", ""));
      if (!Number.isInteger(id)) throw new Error("An incident's number is a whole number, such as 7");
      // The server knows where a merged number went.
      const found = page.replica.incidents.get(id) ?? (await get(`incidents/${id}`));
      if (found.id !== id) toast(`#${id} was merged into #${found.id}`);
      page.select(found.id);
      number.value = "";
      number.blur();
    });
    byId("next").onclick = () => this.#step(1);
    byId("previous").onclick = () => this.#step(-1);
  }

  selectFirst(kind) {
    const ofKind = [...this.#page.replica.incidents.values()].filter((each) => each.kind === kind);
    const [first] = ofKind.sort((a, b) => !a.at - !b.at || priority(b) - priority(a) || a.id - b.id);
    if (first) this.#page.select(first.id);
  }

  show() {
    const { replica, incident } = this.#page;
    const moved = incident?.id !== this.#pinned?.id;
    if (moved) this.#pinned = incident && placeOf(incident);
    if (moved || replica.changed.size) this.#count();
    const still = performance.now() < this.#stillUntil;
    if (this.#stale && !still) this.#rank();
    const home = this.#sections.get(this.#pinned?.section);
    if (moved && home && !still) home.node.open = true;

    const sections = [...this.#sections.values()];
    this.#rows.update(sections.flatMap((section) => section.shown));
    for (const { list, shown } of sections)
      arrange(
        list,
        shown.map(({ id }) => this.#rows.held.get(id)),
      );
    if (!still) {
      byId("nobody").hidden = this.#sections.get("alert").places.length > 0;
      write(
        byId("nobody"),
        !replica.loaded
          ? "Loading"
          : replica.incidents.size
            ? "No alert on the map waits for review."
            : "Nobody has been found yet.",
      );
    }
    const row = moved && !still && this.#rows.held.get(incident?.id);
    if (row) {
      row.scrollIntoView({ block: "nearest" });
      if (document.activeElement.matches(".row")) row.firstChild.focus();
    }
  }

  #count() {
    this.totals = {};
    for (const { kind } of this.#page.replica.incidents.values()) this.totals[kind] = (this.totals[kind] ?? 0) + 1;
    this.#stale = true;
  }

  #rank() {
    this.#stale = false;
    for (const section of this.#sections.values()) Object.assign(section, { places: [], size: 0 });
    for (const incident of this.#page.replica.incidents.values()) {
      const truly = placeOf(incident);
      const place = incident.id === this.#pinned?.id ? this.#pinned : truly;
      this.#sections.get(place.section).places.push(place);
      this.#sections.get(truly.section).size++;
    }
    for (const section of this.#sections.values()) {
      section.places.sort((a, b) => b.priority - a.priority || a.id - b.id);
      section.shown = section.places.filter((place, index) => index < section.limit || place === this.#pinned);
      section.node.hidden = !section.places.length;
      section.more.hidden = section.shown.length === section.places.length;
      write(section.total, section.size.toLocaleString());
    }
  }

  #extend(section, limit) {
    section.limit = limit;
    this.#rank();
    this.#page.draw();
  }

  #step(by) {
    const { replica, selected, select } = this.#page;
    const open = [...this.#sections.values()].filter(({ node }) => node.open);
    const places = open.flatMap((section) => section.places).filter(({ id }) => replica.incidents.has(id));
    const next = places[places.findIndex(({ id }) => id === selected) + by];
    if (!next) return;
    const section = this.#sections.get(next.section);
    if (section.places.indexOf(next) === section.limit) section.limit += ROWS;
    select(next.id);
  }

  #paint(row, id) {
    const incident = this.#page.replica.incidents.get(id);
    row.disabled = !incident; // It was merged away while the list was held still.
    if (!incident) return;
    row.ariaCurrent = id === this.#page.selected;
    if (!row.children.length)
      row.append(element("span", { className: "thumb" }), element("span", { className: "lines" }));
    fill(row.firstChild, incident.best, () => [incident.picture ? crop(incident, "") : quiet("By hand")]);
    const seen = incident.by_hand && !incident.sightings ? "" : ago(incident.last_seen);
    fill(row.lastChild, [incident.revision, seen], () => [
      element(
        "strong",
        {},
        symbol(incident.kind),
        `#${id}`,
        incident.sightings && quiet(confidence(incident.confidence)),
      ),
      element(
        "span",
        {},
        ...gist(incident),
        incident.notes.length && quiet(` · ${count(incident.notes.length, "note")}`),
      ),
      (!incident.at && warning("No position")) ||
        (incident.error_m > ROUGH_M && warning(`Only within ${metres(incident.error_m)}`)),
      quiet([seen, incident.drones.join(", ")].filter(Boolean).join(" · ")),
    ]);
  }
}
