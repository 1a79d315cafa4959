import { byId, write } from "../dom.js";
import { Aircraft } from "./aircraft.js";
import { Ground } from "./ground.js";
import { INK, PAPER, overlay } from "./layers.js";
import { Pins } from "./pins.js";
import { feature, path, pointsOf, ring, unwrap, worldPixels } from "./shapes.js";

const MARGIN_PX = 50;
const CLOSEST_ZOOM = 20.5;

// The map, once it has loaded. Without WebGL there is none, and the lists still lead a team to each person.
export async function openChart(onSelect, onSelectDrone) {
  maplibregl.setWorkerUrl("/static/vendor/maplibre-gl-csp-worker.js");
  const style = { version: 8, sources: {}, layers: [] };
  const map = new maplibregl.Map({
    container: "map",
    style,
    attributionControl: false,
    dragRotate: false,
    maxPitch: 0,
    fadeDuration: 0,
  });
  await map.once("load");
  return new Chart(map, onSelect, onSelectDrone);
}

// It keeps everything in view until the user moves it.
class Chart {
  onPick = null; // While set, it gets each clicked position, and nothing is selected.
  #following = true;
  #replica;
  #showSketch;

  constructor(map, onSelect, onSelectDrone) {
    this.map = map;
    map.touchZoomRotate.disableRotation();
    map.keyboard.disableRotation();
    map.addControl(new maplibregl.NavigationControl({ showCompass: false }), "top-right");
    map.addControl(new maplibregl.ScaleControl({ maxWidth: 120 }), "bottom-right");
    this.ground = new Ground(map, (stepM) =>
      write(byId("grid-step"), `Grid ${stepM < 1000 ? `${stepM} m` : `${stepM / 1000} km`}`),
    );
    this.aircraft = new Aircraft(map);
    this.pins = new Pins(map);
    map.moveLayer("drones-arrow", "people-error"); // Drones cover weak sightings, but never a person.
    this.#showSketch = overlay(map, "sketch", {
      line: { type: "line", paint: { "line-color": INK, "line-width": 2, "line-dasharray": [2, 1] } },
      corner: {
        type: "circle",
        paint: { "circle-radius": 5, "circle-color": PAPER, "circle-stroke-width": 3, "circle-stroke-color": INK },
      },
    });
    map.on("movestart", (event) => (event.originalEvent || event.byUser) && (this.#following = false));
    map.on("wheel", () => (this.#following = false));
    map.on("click", ({ point, lngLat }) => {
      const [pins, drone] = [this.pins.at(point), this.aircraft.at(point)];
      if (this.onPick) this.onPick(lngLat.wrap().toArray());
      // A cluster may have changed under the click.
      else if (pins.length) this.pins.click(pins, onSelect).catch(() => {});
      else if (drone) onSelectDrone(drone);
    });
    map.on("mousemove", ({ point }) => {
      if (map.isMoving()) return;
      const overSomething = this.pins.at(point).length || this.aircraft.at(point);
      map.getCanvas().style.cursor = this.onPick ? "crosshair" : overSomething ? "pointer" : "";
    });
  }

  show(replica, drones, selected) {
    this.pins.show(replica.incidents, this.#replica ? replica.changed : new Set(replica.incidents.keys()), selected);
    this.#replica = replica;
    this.aircraft.show(drones);
    this.ground.showAreas(replica.areas?.features ?? []);
    this.ground.showDeferred(replica.deferred?.features.filter((each) => each.geometry) ?? []);
    // A pin must not slide away while someone is working with the map.
    if (!this.#following || selected || this.onPick) return;
    const bounds = this.map.getBounds();
    const near = bounds.getCenter().lng;
    if (this.map.getZoom() < 2 || this.#points().some((point) => !bounds.contains(unwrap(point, near)))) this.showAll();
  }

  showAll() {
    this.#fit(this.#points());
    this.#following = true;
  }

  showShape(geometry) {
    this.#fit(pointsOf(geometry));
    this.#following = false;
  }

  zoomTo({ at, error_m }) {
    const zoom = Math.min(Math.log2((2 * MARGIN_PX) / worldPixels(error_m, at[1])), CLOSEST_ZOOM);
    this.map.easeTo({ center: unwrap(at, this.map.getCenter().lng), zoom, duration: 300 }, { byUser: true });
  }

  // Moves the map only if the place is out of sight, or under something.
  reveal(at) {
    const { map } = this;
    map.resize(); // The card may have only just opened.
    const center = unwrap(at, map.getCenter().lng);
    const { x, y } = map.project(center);
    const inside = x > MARGIN_PX && y > MARGIN_PX && x < map.getCanvas().clientWidth - MARGIN_PX;
    const frame = map.getCanvas().getBoundingClientRect();
    if (!inside || document.elementFromPoint(frame.x + x, frame.y + y) !== map.getCanvas()) {
      map.easeTo({ center, duration: 300 }, { byUser: true });
    }
  }

  sketch(points) {
    this.#showSketch([
      ...points.map((point) => feature("Point", point)),
      ...(points.length > 1 ? [feature("LineString", ring(points))] : []),
    ]);
  }

  #points() {
    const { incidents, drones, areas, coverage } = this.#replica;
    const corners = (bounds) => (bounds ? [bounds.slice(0, 2), bounds.slice(2)] : []);
    const points = [
      ...[...incidents.values()].filter((each) => each.kind !== "dismissed").map((each) => each.at),
      ...drones.flatMap((each) => [each.at, ...each.footprint]),
      ...(areas?.features ?? []).flatMap((each) => pointsOf(each.geometry)),
      ...corners(coverage?.bounds),
    ].filter(Boolean);
    // Before the first flight, the base map says where the search is.
    return points.length ? points : corners(this.map.getSource("base")?.bounds);
  }

  #fit(points) {
    if (!points.length) return;
    const bounds = path(points).reduce((box, point) => box.extend(point), new maplibregl.LngLatBounds());
    const roomy = this.map.resize().getCanvas().clientHeight > 6 * MARGIN_PX;
    const padding = roomy ? { top: 1.5 * MARGIN_PX, bottom: 1.7 * MARGIN_PX, left: MARGIN_PX, right: MARGIN_PX } : 20;
    this.map.fitBounds(bounds, { padding, maxZoom: 19, animate: false });
  }
}
