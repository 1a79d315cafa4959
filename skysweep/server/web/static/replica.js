import { get, serverNow } from "./api.js";
import { kindOf } from "./kinds.js";
import { followEvents } from "./stream.js";

const SILENT_AFTER_S = 15;
const POLL_MS = 5000;
const PAGE = 10_000;
const POLLED = ["drones", "status", "coverage", "deferred", "areas"];

// The page's copy of the operation, kept current from the server.
export class OperationReplica {
  incidents = new Map();
  mergedInto = new Map();
  changed = new Set(); // The ids that the page has yet to draw.
  fresh = new Set(); // The alerts that it has yet to sound.
  connected = false;
  loaded = false;
  lostAt = null;
  failures = new Map(); // For each route whose last request failed, the reason.
  #drones = new Map();
  #asked = new Map();

  constructor(onChange) {
    this.onChange = onChange;
    followEvents({
      onOpen: () => {
        this.failures.clear();
        this.refresh(...POLLED, "maps");
        return this.#identify();
      },
      onEvent: (name, content) => this.#handle(name, content),
      onCaughtUp: () => {
        Object.assign(this, { connected: true, lostAt: null });
        onChange();
      },
      onLost: () => {
        this.connected = false;
        this.lostAt ??= serverNow();
        onChange();
      },
    });
    this.#poll();
  }

  // The server sends nothing for a drone that has gone quiet, so the page keeps that clock itself.
  get drones() {
    const aged = ({ receivedAt, ...drone }) => {
      const silent_s = drone.silent_s + (Date.now() - receivedAt) / 1000;
      return {
        ...drone,
        silent_s,
        state: drone.state === "live" && silent_s > SILENT_AFTER_S ? "silent" : drone.state,
      };
    };
    return [...this.#drones.values()].map(aged).sort((a, b) => a.id.localeCompare(b.id));
  }

  // Fetches routes that events do not keep current. Each answer becomes the property of the route's name.
  refresh(...routes) {
    const ask = async (route) => {
      const turn = Symbol();
      this.#asked.set(route, turn);
      try {
        const answer = await get(route);
        if (this.#asked.get(route) !== turn) return;
        if (route === "drones") this.#drones = new Map(answer.map((drone) => [drone.id, placed(drone)]));
        else this[route] = answer;
        this.failures.delete(route);
      } catch (error) {
        if (this.#asked.get(route) === turn) this.failures.set(route, error.message);
      }
      this.onChange();
    };
    return Promise.all(routes.map(ask));
  }

  keep({ properties, geometry }) {
    const { id } = properties;
    const old = this.incidents.get(id);
    if (old?.revision >= properties.revision) return;
    const incident = { ...properties, kind: kindOf(properties), at: geometry?.coordinates };
    // An alert that a coordinator made, by reopening or splitting, does not sound.
    const news = incident.kind === "alert" && old?.kind !== "alert" && incident.edit === (old?.edit ?? 0);
    if (news && this.loaded) this.fresh.add(id);
    this.incidents.set(id, incident);
    this.mergedInto.delete(id);
    this.changed.add(id);
    this.onChange();
  }

  async #poll() {
    if (this.connected) await this.refresh(...POLLED);
    setTimeout(() => this.#poll(), POLL_MS);
  }

  // The server may have begun another operation, with the same numbers, while the page was away.
  async #identify() {
    const before = this.operation;
    [this.me, this.operation] = await Promise.all([get("me"), get("operation")]);
    if (before && before.id !== this.operation.id) location.reload();
  }

  #handle(name, content) {
    if (name === "incident") this.keep(content);
    if (name === "merged") this.#merge(content);
    if (name === "drone") this.#drones.set(content.id, { ...this.#drones.get(content.id), ...placed(content) });
    if (name === "area") this.refresh("areas");
    if (name === "operation") return this.#identify();
    if (name === "reset") return this.#reload();
  }

  #merge({ id, into }) {
    const unheard = this.fresh.delete(id);
    if (this.incidents.get(id)?.kind === "alert" && !unheard) this.fresh.delete(into);
    this.mergedInto.set(id, into);
    this.incidents.delete(id);
    this.changed.add(id);
  }

  // The event stream is paused while this runs, so no event is overwritten by an older answer.
  async #reload() {
    if (this.loaded) await this.#identify();
    const gone = new Set(this.incidents.keys());
    let cursor = null;
    do {
      const page = await get(`incidents?${new URLSearchParams({ limit: PAGE, ...(cursor && { cursor }) })}`);
      for (const feature of page.features) {
        // Redis may have come back from an older copy.
        const old = this.incidents.get(feature.id);
        if (old) old.revision = -1;
        this.keep(feature);
        gone.delete(feature.id);
      }
      cursor = page.next;
    } while (cursor);
    for (const id of gone) {
      this.incidents.delete(id);
      this.changed.add(id);
    }
    this.loaded = true;
  }
}

function placed(drone) {
  return {
    ...drone,
    at: drone.latitude === null ? undefined : [drone.longitude, drone.latitude],
    receivedAt: Date.now(),
  };
}
