const SILENT_AFTER_S = 15;
const RETRY_MS = 1500;

// The page's copy of the operation, kept current from the event stream.
export class Feed {
  incidents = new Map();
  drones = new Map();
  mergedInto = new Map();
  connected = false;
  #source;

  constructor(onChange) {
    this.onChange = onChange;
    this.#connect();
  }

  // The server sends nothing for a drone that has gone quiet, so the page keeps that clock itself.
  static stateOf(drone) {
    const silentS = drone.silent_s + (Date.now() - drone.receivedAt) / 1000;
    return { state: drone.state === "live" && silentS > SILENT_AFTER_S ? "silent" : drone.state, silentS };
  }

  #connect() {
    const source = (this.#source = new EventSource("/api/v1/events"));
    const on = (name, handle) =>
      source.addEventListener(name, (event) => {
        handle(JSON.parse(event.data));
        this.onChange();
      });
    on("incident", (feature) => this.#keepIncident(feature));
    on("merged", ({ id, into }) => {
      this.incidents.delete(id);
      this.mergedInto.set(id, into);
    });
    on("drone", (drone) => this.#keepDrone(drone));
    on("reset", () => this.#reload().catch(() => this.#reconnect(source)));
    source.onerror = () => this.#reconnect(source);
  }

  // A new stream starts with a reset, which also covers a server that now holds another operation.
  #reconnect(source) {
    if (source !== this.#source) return;
    source.close();
    this.#source = null;
    this.connected = false;
    this.onChange();
    setTimeout(async () => {
      await this.#get("drones").catch(() => {});
      this.#connect();
    }, RETRY_MS);
  }

  async #get(name) {
    const reply = await fetch(`/api/v1/${name}`);
    if (reply.status === 401) location.assign("/signin");
    if (!reply.ok) throw new Error(reply.statusText);
    return reply.json();
  }

  async #reload() {
    this.mergedInto.clear();
    const stale = new Set([...this.incidents.values(), ...this.drones.values()]);
    const [incidents, drones] = await Promise.all([this.#get("incidents"), this.#get("drones")]);
    for (const held of [this.incidents, this.drones]) {
      for (const [id, item] of held) if (stale.has(item)) held.delete(id);
    }
    incidents.features.forEach((feature) => this.#keepIncident(feature));
    drones.filter((drone) => !this.drones.has(drone.id)).forEach((drone) => this.#keepDrone(drone));
    this.connected = true;
    this.onChange();
  }

  #keepIncident({ properties, geometry }) {
    if (this.mergedInto.has(properties.id)) return;
    if (this.incidents.get(properties.id)?.revision > properties.revision) return;
    this.incidents.set(properties.id, { ...properties, at: geometry?.coordinates });
  }

  #keepDrone(drone) {
    const at = drone.latitude === null ? undefined : [drone.longitude, drone.latitude];
    this.drones.set(drone.id, { ...drone, at, receivedAt: Date.now() });
  }
}
