import { Views, element, write } from "../dom.js";
import { overlay, themed } from "./layers.js";
import { feature, path, ring } from "./shapes.js";

const LIVE = themed("#0a62b0", "#62b3f7");

// The drones on the map: an arrow, a track, and the ground in the camera while it is live.
export class Aircraft {
  #markers;
  #showShapes;

  constructor(map, onSelect) {
    const track = ["==", ["geometry-type"], "LineString"];
    const colour = ["case", ["get", "live"], LIVE, "#808b96"];
    this.#showShapes = overlay(map, "drones", {
      footprint: { type: "line", filter: ["!", track], paint: { "line-color": LIVE, "line-width": 1.5, "line-opacity": 0.8 } },
      track: { type: "line", filter: track, paint: { "line-color": colour, "line-width": 1.5, "line-dasharray": [3, 2] } },
    });
    const create = ({ id, at }) => {
      // The list of drones is the way in by keyboard.
      const node = element("div", { className: "aircraft", onclick: () => onSelect(id) }, element("i"), element("span"));
      const marker = new maplibregl.Marker({ element: node }).setLngLat(at).addTo(map);
      return Object.assign(node, { role: null, ariaLabel: null, ariaHidden: true }), marker;
    };
    const paint = (marker, { id, at, yaw_deg, state }) => {
      const node = marker.setLngLat(at).getElement();
      node.dataset.state = state;
      node.firstChild.style.rotate = `${yaw_deg ?? 0}deg`;
      write(node.lastChild, state === "live" ? id : `${id}: ${state}`);
    };
    this.#markers = new Views(create, paint, (marker) => marker.remove());
  }

  show(allDrones) {
    const drones = allDrones.filter((drone) => drone.at);
    this.#markers.update(drones);
    this.#showShapes([
      ...drones.map(({ trail, at, state }) => feature("LineString", path([...trail, at]), { live: state === "live" })),
      ...drones.filter(({ state, footprint }) => state === "live" && footprint.length).map(({ footprint }) => feature("Polygon", [ring(footprint)])),
    ]);
  }
}
