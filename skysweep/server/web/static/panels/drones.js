import { Views, arrange, button, byId, element, facts, fill, quiet, warning } from "../dom.js";
import { ago, count, decimal, duration } from "../format.js";
import { droneControls, dronePath } from "./drone-setup.js";
import { loadMedia, viewFrame } from "./pictures.js";

const STATES = { live: "Live", ended: "Recording ended", paused: "Paused", waiting: "Waiting for video" };
const SLOW_S = 5;
// The server decodes each frame on request, so the page asks seldom, one at a time, and only for what is in sight.
const TILE_FRAME_MS = 15_000;
const CARD_FRAME_MS = 3000;

const stateText = ({ state, silent_s }) => STATES[state] ?? `Silent ${duration(silent_s)}`;
const weatherText = ({ weather, frames_analysed }) =>
  frames_analysed > 0 &&
  (Object.keys(weather)
    .filter((name) => weather[name] > 0.5)
    .join(", ") ||
    "clear");
const lagText = ({ state, lag_s }) =>
  state === "live" && lag_s != null && `lag ${lag_s < 10 ? `${lag_s.toFixed(1)} s` : duration(lag_s)}`;

// The most serious problem comes first, since a tile has room for only one.
const troubles = (drone) =>
  [
    drone.source?.error,
    drone.frames_analysed > 0 && !drone.located && "No position for sightings",
    drone.state === "live" && drone.lag_s > SLOW_S && `${duration(drone.lag_s)} behind`,
    drone.gap_s >= 1 && `${duration(drone.gap_s)} of video lost`,
    drone.deferred_s >= 1 && `${duration(drone.deferred_s)} awaits analysis`,
    drone.errors > 0 && `${count(drone.errors, "error")}: ${drone.last_error}`,
  ].filter(Boolean);

// The strip of drones, and the card of the selected one.
export class Drones {
  #page;
  #tiles;
  #frames = new WeakMap(); // For each node, the frame that it shows and when that was requested.
  #loading = false;

  constructor(page) {
    this.#page = page;
    const create = ({ id }) => {
      const tile = button(element("span", { className: "thumb" }), () => page.selectDrone(id), { className: "row" });
      tile.append(element("span", { className: "lines" }));
      return element("li", {}, tile);
    };
    const paint = ({ firstChild: tile }, drone) => {
      const lines = [
        stateText(drone),
        [weatherText(drone), lagText(drone)].filter(Boolean).join(" · "),
        troubles(drone)[0],
      ];
      tile.ariaCurrent = drone.id === page.selectedDrone;
      tile.dataset.state = drone.state;
      fill(tile.lastChild, lines, () => [
        element("strong", {}, drone.id),
        element("span", { className: { live: "live", silent: "warning" }[drone.state] ?? "" }, lines[0]),
        lines[1] && quiet(lines[1]),
        lines[2] && warning(lines[2]),
      ]);
    };
    this.#tiles = new Views(create, paint);
    byId("drone-frame").onclick = () =>
      viewFrame(`${page.selectedDrone}: latest frame`, `${dronePath(page.selectedDrone)}/frame`);
  }

  show({ drones, drone }) {
    arrange(byId("drones"), this.#tiles.update(drones));
    byId("no-drones").hidden = drones.length > 0;
    if (drone) this.#showCard(drone);
    const tiles = drones.map((each) => [this.#tiles.held.get(each.id).querySelector(".thumb"), each, TILE_FRAME_MS]);
    this.#loadFrame([...(drone ? [[byId("drone-frame"), drone, CARD_FRAME_MS]] : []), ...tiles]);
  }

  #showCard(drone) {
    const { id, source, at, height_m } = drone;
    fill(byId("card-title"), [id, stateText(drone)], () => [id, element("span", {}, stateText(drone))]);
    fill(byId("drone-frame"), id, () => (this.#frames.delete(byId("drone-frame")), [quiet("No frame yet")]));
    fill(byId("drone-trouble"), troubles(drone), () => troubles(drone).map(warning));
    const values = {
      "Last frame": drone.last_frame && ago(drone.last_frame),
      Lag: lagText(drone) && lagText(drone).slice(4),
      Weather: weatherText(drone),
      Position: at && decimal(at),
      Height: height_m !== null && `${Math.round(height_m)} m above take-off`,
      Assumes: drone.caveats.join("; "),
      Analysed: count(drone.frames_analysed, "frame"),
      Video: source && [source.video, source.video_problem].filter(Boolean).join(": "),
      Telemetry: source?.telemetry && [source.telemetry, source.telemetry_problem].filter(Boolean).join(": "),
    };
    fill(byId("drone-facts"), values, () => facts(values));
    fill(byId("drone-controls"), [id, !source, drone.state === "paused"], () =>
      source ? droneControls(this.#page.replica, drone) : [],
    );
  }

  async #loadFrame(wanted) {
    if (this.#loading || document.hidden || !this.#page.replica.connected) return;
    const now = Date.now();
    const due = wanted.filter(([node, { last_frame }, everyMs]) => {
      const shown = this.#frames.get(node);
      return last_frame && (!shown || (shown.last_frame !== last_frame && now - shown.askedAt > everyMs));
    });
    const found = due.find(([node]) => {
      const { left, right } = node.getBoundingClientRect();
      return right > 0 && left < innerWidth;
    });
    if (!found) return;
    const [node, { id, last_frame }] = found;
    const asked = { last_frame, askedAt: now };
    const holder = element("span");
    this.#frames.set(node, asked);
    this.#loading = true;
    await loadMedia(holder, `${dronePath(id)}/frame`, "img", { alt: "" });
    this.#loading = false;
    if (this.#frames.get(node) === asked) node.replaceChildren(holder.firstChild);
  }
}
