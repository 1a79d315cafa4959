import { element } from "./dom.js";

const ROUGH_M = 30;
const STATES = { live: "Live", ended: "Recording ended", paused: "Paused", waiting: "Waiting for video" };

const percent = (share) => `${Math.min(Math.round(share * 100), 99)}%`;
const clock = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const duration = (s) => (s < 120 ? `${Math.round(s)} s` : `${Math.round(s / 60)} min`);
const quiet = (text) => element("span", { className: "quiet" }, text);
const warning = (text) => element("span", { className: "warning" }, text);
const coordinates = ([longitude, latitude]) => `${latitude.toFixed(6)}, ${longitude.toFixed(6)}`;

// The score changes exactly when the picture does.
const picture = (incident) =>
  element("img", { src: `${incident.picture}?${incident.best.score}`, alt: `Incident ${incident.id}`, loading: "lazy" });

export function incidentRow(incident, onSelect) {
  const text = element(
    "div",
    {},
    element("strong", {}, `#${incident.id} · ${percent(incident.confidence)}`),
    incident.at ? element("span", {}, coordinates(incident.at)) : warning("No position"),
    incident.error_m > ROUGH_M && warning(`Only within ${Math.round(incident.error_m)} m`),
    quiet(`${count(incident.sightings, "sighting")} · ${incident.drones.join(", ")}`),
  );
  const properties = { className: "incident", ariaCurrent: incident.selected, onclick: () => onSelect(incident.id) };
  return element("li", {}, element("button", properties, picture(incident), text));
}

export function incidentCard(incident, onClose) {
  const facts = {
    Position: incident.at ? coordinates(incident.at) : "Unknown: no usable telemetry for this frame",
    Within: incident.at && `${incident.error_m} m, 9 times in 10`,
    Doubts: incident.caveats.join("; "),
    Moving: incident.speed_m_s && `${incident.speed_m_s} m/s, heading ${incident.heading_deg}°`,
    Confidence: percent(incident.confidence),
    "Seen by": incident.drones.join(", "),
    First: clock(incident.first_seen),
    Last: clock(incident.last_seen),
    Picture: `${incident.best.source} at ${incident.best.video_time_s.toFixed(1)} s`,
  };
  const rows = Object.entries(facts)
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return element(
    "div",
    {},
    element("h2", {}, `${incident.alert ? "Alert" : "Weak sighting"} #${incident.id}`),
    element("button", { ariaLabel: "Close", onclick: onClose }, "×"),
    picture(incident),
    element("dl", {}, ...rows),
  );
}

export function droneTile(drone) {
  const conditions = Object.keys(drone.weather).filter((name) => drone.weather[name] > 0.5);
  const height = drone.height_m === null ? "" : ` · ${Math.round(drone.height_m)} m`;
  const analysed = drone.frames_analysed > 0;
  return element(
    "li",
    {},
    element("strong", {}, drone.id),
    drone.state === "silent"
      ? warning(`Silent for ${duration(drone.silentS)}`)
      : element("span", {}, STATES[drone.state]),
    analysed && quiet(`${conditions.join(" and ") || "clear"}${height} · ${count(drone.frames_analysed, "frame")}`),
    analysed && !drone.located && warning(drone.caveats[0] ?? "Sightings have no position"),
    drone.gap_s > 0 && warning(`${duration(drone.gap_s)} not analysed`),
    drone.errors > 0 && warning(`${count(drone.errors, "error")}: ${drone.last_error}`),
  );
}
