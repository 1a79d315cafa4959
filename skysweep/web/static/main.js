import { Chart } from "./chart.js";
import { Views, arrange, byId } from "./dom.js";
import { Feed } from "./feed.js";
import { droneTile, incidentCard, incidentRow } from "./panels.js";

const WEAK_PAGE = 50;

let selected = null;
let weakShown = WEAK_PAGE;
let pending = null;

const feed = new Feed(refresh);
const chart = openChart();
const [alertRows, weakRows] = [0, 1].map(() => new Views((incident) => incidentRow(incident, select)));
const cards = new Views((incident) => incidentCard(incident, () => select(null)));

// Without WebGL there is no map, but the lists still lead a team to each person.
function openChart() {
  try {
    return new Chart(byId("map"), select, refresh);
  } catch {
    byId("map").textContent = "This browser cannot draw the map: it has no WebGL.";
    byId("fit").hidden = true;
    return null;
  }
}

function select(id) {
  selected = id;
  const at = feed.incidents.get(id)?.at;
  if (at) chart?.reveal(at);
  draw();
}

// Events come in bursts, one for each incident in a frame.
function refresh() {
  pending ??= setTimeout(() => {
    pending = null;
    draw();
  }, 150);
}

function draw() {
  while (feed.mergedInto.has(selected)) selected = feed.mergedInto.get(selected);
  const incidents = [...feed.incidents.values()]
    .map((incident) => ({ ...incident, selected: incident.id === selected }))
    .sort((a, b) => b.confidence - a.confidence || a.id - b.id);
  const drones = [...feed.drones.values()]
    .map((drone) => ({ ...drone, ...Feed.stateOf(drone) }))
    .sort((a, b) => a.id.localeCompare(b.id));
  const alerts = incidents.filter((incident) => incident.alert);
  const weak = incidents.filter((incident) => !incident.alert);
  const version = (incident) => `${incident.first_seen} ${incident.revision} ${incident.selected}`;

  arrange(byId("alerts"), alertRows.update(alerts, version));
  arrange(byId("weak"), weakRows.update(weak.slice(0, weakShown), version));
  arrange(byId("card"), cards.update(incidents.filter((incident) => incident.selected), version));
  byId("drones").replaceChildren(...drones.map(droneTile));
  byId("alert-count").textContent = alerts.length;
  byId("weak-count").textContent = weak.length;
  byId("card").hidden = !byId("card").children.length;
  byId("no-alerts").hidden = alerts.length > 0;
  byId("no-drones").hidden = drones.length > 0;
  byId("more").hidden = weak.length <= weakShown;
  byId("simulated").hidden = !drones.some((drone) => drone.simulated);
  byId("connection").textContent = feed.connected ? "Connected" : "Not connected: this page may be out of date";
  byId("connection").className = feed.connected ? "quiet" : "warning";
  document.title = alerts.length ? `(${alerts.length}) Skysweep` : "Skysweep";
  chart?.show(incidents, drones);
}

byId("fit").onclick = () => chart.showAll();
byId("more").onclick = () => {
  weakShown += WEAK_PAGE;
  draw();
};
addEventListener("keydown", (event) => event.key === "Escape" && select(null));
setInterval(refresh, 2000);
