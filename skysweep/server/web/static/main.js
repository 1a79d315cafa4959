import { chime } from "./chime.js";
import { toast } from "./dialogs.js";
import { byId } from "./dom.js";
import { OperationReplica } from "./replica.js";
import { listenToKeys } from "./keys.js";
import { openChart } from "./map/chart.js";
import { Picker } from "./map/picker.js";
import { Areas } from "./panels/areas.js";
import { Card } from "./panels/card.js";
import { Drones } from "./panels/drones.js";
import { Edits } from "./panels/edits.js";
import { Header } from "./panels/header.js";
import { Legend } from "./panels/legend.js";
import { Notices } from "./panels/notices.js";
import { Queue } from "./panels/queue.js";
import { isDark, watchTheme } from "./theme.js";

const BATCH_MS = 200;

let pending = null;

// What the panels share. It is exported for the tests and the benchmark.
export const page = {
  replica: new OperationReplica(drawSoon),
  chart: null,
  selected: null, // The id of the selected incident.
  selectedDrone: null, // The id of the selected drone.
  get incident() {
    return this.replica.incidents.get(this.selected);
  },
  select: (id) => open(id, null, page.replica.incidents.get(id)?.at),
  selectDrone: (id) => open(null, id, page.replica.drones.find((drone) => drone.id === id)?.at),
  draw,
};

page.picker = new Picker(page);
page.queue = new Queue(page);
const panels = [page.queue, ...[Header, Notices, Card, Edits, Drones, Areas, Legend].map((Panel) => new Panel(page))];

function open(selected, selectedDrone, at) {
  Object.assign(page, { selected, selectedDrone });
  draw();
  if (at) page.chart?.reveal(at);
}

// Events come in bursts, so the page is drawn once for many.
function drawSoon() {
  pending ??= setTimeout(draw, BATCH_MS);
}

function draw() {
  const { replica } = page;
  clearTimeout(pending);
  pending = null;
  for (let into; (into = replica.mergedInto.get(page.selected)); page.selected = into) {
    toast(`#${page.selected} was merged into #${into}`);
  }
  const { drones } = replica;
  const drone = drones.find(({ id }) => id === page.selectedDrone);
  if (replica.fresh.size) chime();
  byId("card").hidden = !page.incident && !drone;
  byId("card").dataset.shows = drone ? "drone" : "incident";
  for (const panel of panels) panel.show({ drones, drone });
  page.chart?.show(replica, drones, page.incident);
  replica.changed.clear();
  replica.fresh.clear();
}

byId("close").onclick = () => page.select(null);
byId("fit").onclick = () => page.chart?.showAll();
byId("zoom").onclick = () => page.chart?.zoomTo(page.incident);
listenToKeys(page.picker, () => page.select(null));
// This avoids `drawSoon`, because a hidden tab can delay a nested timer by a minute, and an alert with it.
setInterval(draw, 1000);

const paintMap = () => page.chart?.map.setGlobalStateProperty("dark", isDark());
watchTheme(paintMap);
try {
  page.chart = await openChart(page.select, page.selectDrone);
  paintMap();
  draw();
} catch (error) {
  console.warn(error);
  byId("map").textContent = "This browser cannot draw the map: it needs WebGL. The lists still work.";
  document.body.classList.add("no-map");
}
