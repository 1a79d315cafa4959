import { label, overlay, themed } from "./layers.js";
import { feature, path, ring } from "./shapes.js";

const LIVE = themed("#0a62b0", "#62b3f7");
const ARROW = "M14 3l9 22-9-5.5-9 5.5z";

const only = (type) => ["==", ["geometry-type"], type];

// The drones on the map: an arrow, a track, and the ground in the camera. One that is not live is hollow, and says why.
export class Aircraft {
  #map;
  #show;

  constructor(map) {
    this.#map = map;
    for (const [name, fill, stroke] of [
      ["live", "#1273cf", "#fff"],
      ["quiet", "#fff", "#55616e"],
      ["silent", "#ffd23f", "#201800"],
    ]) {
      const pen = new OffscreenCanvas(56, 56).getContext("2d");
      Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: 1.8, lineJoin: "round" }).scale(2, 2);
      pen.fill(new Path2D(ARROW));
      pen.stroke(new Path2D(ARROW));
      map.addImage(`drone-${name}`, pen.getImageData(0, 0, 56, 56), { pixelRatio: 2 });
    }
    const name = label(["get", "text"]);
    const layout = {
      ...name.layout,
      "icon-image": ["concat", "drone-", ["match", ["get", "state"], ["live", "silent"], ["get", "state"], "quiet"]],
      "icon-rotate": ["get", "yaw_deg"],
      "icon-allow-overlap": true,
      "text-variable-anchor": ["top", "left", "right", "bottom"],
      "text-radial-offset": 1.1,
      "text-max-width": 20,
      "text-optional": true,
    };
    const colour = ["match", ["get", "state"], "live", LIVE, "#808b96"];
    this.#show = overlay(map, "drones", {
      footprint: {
        type: "line",
        filter: only("Polygon"),
        paint: { "line-color": LIVE, "line-width": 1.2, "line-opacity": 0.7 },
      },
      track: {
        type: "line",
        filter: only("LineString"),
        paint: { "line-color": colour, "line-width": 1.5, "line-dasharray": [3, 2] },
      },
      arrow: { ...name, filter: only("Point"), layout },
    });
  }

  show(drones) {
    const shapes = ({ id, at, state, trail, footprint, yaw_deg }) => [
      feature("Point", at, { id, state, yaw_deg: yaw_deg ?? 0, text: state === "live" ? id : `${id}: ${state}` }),
      feature("LineString", path([...trail, at]), { state }),
      ...(state === "live" && footprint.length ? [feature("Polygon", [ring(footprint)])] : []),
    ];
    this.#show(drones.filter((drone) => drone.at).flatMap(shapes));
  }

  // The id of the drone at a point of the screen.
  at(point) {
    return this.#map.queryRenderedFeatures(point, { layers: ["drones-arrow"] })[0]?.properties.id;
  }
}
