import { Views, element } from "./dom.js";
import { circle, feature, grid, path, unwrap } from "./shapes.js";

const ALERT = "#d9480f";
const DRONE = "#2f86d3";
const GREY = "#808b96";
const MARGIN_PX = 60;

const LAYERS = [
  ["grid", "line", { "line-color": GREY, "line-opacity": 0.25 }],
  ["footprints", "fill", { "fill-color": DRONE, "fill-opacity": 0.08, "fill-outline-color": DRONE }],
  ["trails", "line", { "line-color": DRONE, "line-width": 2, "line-dasharray": [2, 1.5] }],
  ["errors", "fill", { "fill-color": ALERT, "fill-opacity": 0.12, "fill-outline-color": ALERT }],
  ["walks", "line", { "line-color": ALERT, "line-width": 2 }],
  ["weak", "circle", { "circle-radius": 4, "circle-opacity": 0, "circle-stroke-width": 2, "circle-stroke-color": GREY }],
];

// The map. It keeps everything in view until the user moves it.
export class Chart {
  #map;
  #points = [];
  #following = true;
  #pins;
  #aircraft;

  constructor(container, onSelect, onReady) {
    maplibregl.setWorkerUrl("/static/vendor/maplibre-gl-csp-worker.js");
    const empty = { type: "geojson", data: { type: "FeatureCollection", features: [] }, maxzoom: 22 };
    const style = {
      version: 8,
      sources: Object.fromEntries(LAYERS.map(([id]) => [id, empty])),
      layers: LAYERS.map(([id, type, paint]) => ({ id, type, paint, source: id })),
    };
    const map = new maplibregl.Map({ container, style, attributionControl: false, dragRotate: false, maxPitch: 0 });
    this.#map = map;
    map.touchZoomRotate.disableRotation();
    map.keyboard.disableRotation();
    map.addControl(new maplibregl.NavigationControl({ showCompass: false }), "top-left");
    map.addControl(new maplibregl.ScaleControl({ maxWidth: 160 }));
    map.on("movestart", (event) => event.originalEvent && (this.#following = false));
    map.on("wheel", () => (this.#following = false));
    map.on("move", () => this.#set("grid", grid(map.getBounds())));
    map.on("click", "weak", (event) => onSelect(event.features[0].properties.id));
    map.on("load", onReady);

    const place = (node, at) => new maplibregl.Marker({ element: node }).setLngLat(at).addTo(map);
    const remove = (marker) => marker.remove();
    this.#pins = new Views(({ id, at, selected }) => {
      const properties = { className: "pin", ariaLabel: `Incident ${id}`, ariaCurrent: selected };
      return place(element("button", { ...properties, onclick: () => onSelect(id) }, `${id}`), at);
    }, remove);
    this.#aircraft = new Views(({ id, at, yaw_deg, state }) => {
      const arrow = element("i");
      arrow.style.rotate = `${yaw_deg ?? 0}deg`;
      const node = element("div", { className: "aircraft" }, arrow, element("span", {}, id));
      node.dataset.state = state;
      return place(node, at);
    }, remove);
  }

  show(allIncidents, allDrones) {
    const incidents = allIncidents.filter((each) => each.at);
    const drones = allDrones.filter((each) => each.at);
    const pinned = incidents.filter((each) => each.alert || each.selected);
    this.#pins.update(pinned, (each) => `${each.at} ${each.selected}`);
    this.#aircraft.update(drones, (each) => `${each.at} ${each.yaw_deg} ${each.state}`);
    this.#set("errors", pinned.map((each) => feature("Polygon", [circle(each.at, each.error_m)])));
    this.#set("weak", incidents.filter((each) => !each.alert).map(({ at, id }) => feature("Point", at, { id })));
    const walkers = pinned.filter((each) => each.trail.length);
    this.#set("walks", walkers.map((each) => feature("LineString", path([...each.trail, each.at]))));
    this.#set("trails", drones.map((each) => feature("LineString", path([...each.trail, each.at]))));
    const looking = drones.filter((each) => each.state === "live" && each.footprint.length);
    this.#set("footprints", looking.map(({ footprint }) => feature("Polygon", [path([...footprint, footprint[0]])])));
    this.#points = [...incidents.map((each) => each.at), ...drones.flatMap((each) => [each.at, ...each.footprint])];
    const near = this.#map.getCenter().lng;
    const hidden = (point) => !this.#map.getBounds().contains(unwrap(point, near));
    if (this.#following && (this.#map.getZoom() < 1 || this.#points.some(hidden))) this.showAll();
  }

  showAll() {
    this.#following = true;
    if (!this.#points.length) return;
    const bounds = path(this.#points).reduce((box, point) => box.extend(point), new maplibregl.LngLatBounds());
    this.#map.fitBounds(bounds, { padding: MARGIN_PX, maxZoom: 20, animate: false });
  }

  reveal(at) {
    if (this.#map.getBounds().contains(unwrap(at, this.#map.getCenter().lng))) return;
    this.#following = false;
    this.#map.easeTo({ center: at });
  }

  #set(source, features) {
    this.#map.getSource(source)?.setData({ type: "FeatureCollection", features });
  }
}
