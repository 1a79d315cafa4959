import { KINDS } from "../kinds.js";
import { FONT, INK, PAPER, overlay, themed } from "./layers.js";
import { circle, feature, path, worldPixels } from "./shapes.js";

const ORDER = Object.keys(KINDS);
const GROUPS = ["dismissed", "weak", "people"]; // Clustered apart, so that clutter never swallows a person.
const CLUSTER_ZOOM = 19; // Beyond it the cluster index is too coarse, and the tiles of this zoom are enlarged.
const REACH_PX = 8;

const groupOf = (kind) => (GROUPS.includes(kind) ? kind : "people");
const isFaint = (kind) => groupOf(kind) !== "people";
const byRank = (value) => [
  "match",
  ["get", "rank"],
  ...ORDER.flatMap((kind, rank) => [rank, value(kind)]),
  value("alert"),
];
const COLOUR = byRank((kind) => KINDS[kind].colour);
const BRIGHT = { alert: "#ff8a66", confirmed: "#e58cea", assigned: "#6cb6ff", rescued: "#62cf8a" };
const LINE = themed(
  COLOUR,
  byRank((kind) => BRIGHT[kind] ?? "#9daab8"),
);
const GREY = themed("#55616e", "#a3b0bd");
const CLUSTERED = ["has", "point_count"];

const RING = {
  type: "circle",
  paint: {
    "circle-radius": ["case", CLUSTERED, ["step", ["get", "point_count"], 9, 10, 12, 100, 15], 4],
    "circle-color": PAPER,
    "circle-opacity": 0.6,
    "circle-stroke-width": ["case", CLUSTERED, 1, 1.5],
    "circle-stroke-color": GREY,
  },
};
const COUNT = ["concat", "×", ["get", "point_count_abbreviated"]];
const RING_COUNT = {
  type: "symbol",
  filter: CLUSTERED,
  layout: {
    "text-field": COUNT,
    "text-font": FONT,
    "text-size": 10,
    "text-allow-overlap": true,
    "text-ignore-placement": true,
  },
  paint: { "text-color": GREY },
};

const pin = (size, style) => ({
  type: "symbol",
  layout: {
    "icon-image": ["concat", byRank((kind) => kind), style],
    "icon-text-fit": "width",
    "icon-allow-overlap": true,
    "text-field": ["case", CLUSTERED, COUNT, ["to-string", ["get", "id"]]],
    "text-font": FONT,
    "text-size": size,
    "text-offset": [0, -19 / size],
    "text-allow-overlap": true,
    "text-ignore-placement": true,
    "symbol-z-order": "source",
  },
  paint: { "text-color": byRank((kind) => (isFaint(kind) ? "#39434d" : "#fff")) },
});

const DOT = {
  type: "circle",
  paint: { "circle-radius": 3, "circle-color": LINE, "circle-stroke-width": 1, "circle-stroke-color": PAPER },
};

// The incidents on the map. MapLibre's worker clusters them, and is sent only those that change.
export class Pins {
  #map;
  #held = new Map();
  #walks = new Map();
  #showWalks;
  #showSelected;
  #selected;

  constructor(map) {
    this.#map = map;
    for (const kind of ORDER) for (const style of ["", "-many", "-selected"]) addPinImage(map, kind, style);
    this.#showWalks = overlay(map, "walks", {
      line: { type: "line", paint: { "line-color": LINE, "line-width": 2, "line-dasharray": [1, 1] } },
    });
    for (const group of GROUPS) {
      const error = {
        type: "circle",
        filter: ["!", CLUSTERED],
        paint: {
          "circle-radius": [
            "interpolate",
            ["exponential", 2],
            ["zoom"],
            0,
            ["get", "radius"],
            22,
            ["*", ["get", "radius"], 2 ** 22],
          ],
          "circle-color": LINE,
          "circle-opacity": 0.08,
          "circle-stroke-width": 1,
          "circle-stroke-color": LINE,
        },
      };
      const style = ["case", CLUSTERED, "-many", ""];
      const layers = {
        dismissed: { dot: DOT, pin: pin(11, style) },
        weak: { dot: RING, pin: RING_COUNT }, // These have no numbers, which would hide the people.
        people: { error, dot: DOT, pin: pin(14, style) },
      }[group];
      // A cluster looks like its most urgent member, so an alert cannot hide in one.
      const clusterProperties = { rank: ["min", ["get", "rank"]] };
      const clusterRadius = group === "people" ? 32 : 48;
      overlay(map, group, layers, { cluster: true, clusterRadius, clusterMaxZoom: CLUSTER_ZOOM, clusterProperties });
    }
    const point = ["==", ["geometry-type"], "Point"];
    this.#showSelected = overlay(map, "selected", {
      error: { type: "line", filter: ["!", point], paint: { "line-color": INK, "line-width": 2 } },
      dot: { ...DOT, filter: point },
      pin: { ...pin(14, "-selected"), filter: point },
    });
  }

  show(incidents, changed, selected) {
    const changes = Object.fromEntries(GROUPS.map((group) => [group, { add: [], remove: [] }]));
    for (const id of changed) {
      const [incident, before] = [incidents.get(id), this.#held.get(id)];
      const group = incident?.at && groupOf(incident.kind);
      const look = group && `${incident.at} ${incident.kind} ${incident.error_m}`;
      if (group === "people" && incident.trail.length)
        this.#walks.set(id, shape(incident, "LineString", path([...incident.trail, incident.at])));
      else this.#walks.delete(id);
      if (look === before?.look) continue;
      if (before && before.group !== group) changes[before.group].remove.push(id);
      if (group) changes[group].add.push({ id, ...shape(incident, "Point", incident.at) });
      this.#held.set(id, group ? { group, look } : undefined);
    }
    for (const [group, change] of Object.entries(changes)) {
      if (change.add.length || change.remove.length) this.#map.getSource(group).updateData(change);
    }
    if (changed.size) this.#showWalks([...this.#walks.values()]);
    this.#selected = selected?.id;
    const outline = () => shape(selected, "LineString", circle(selected.at, selected.error_m));
    this.#showSelected(selected?.at ? [shape(selected, "Point", selected.at), outline()] : []);
  }

  setVisible(group, visible) {
    const visibility = visible ? "visible" : "none";
    if (this.#map.getLayoutProperty(`${group}-pin`, "visibility") === visibility) return; // Setting it repaints the map.
    for (const name of ["dot", "pin"]) this.#map.setLayoutProperty(`${group}-${name}`, "visibility", visibility);
  }

  // The pins at a point of the screen, or within a finger of it, topmost first.
  at({ x, y }) {
    const layers = GROUPS.flatMap((group) => [`${group}-dot`, `${group}-pin`]);
    const square = (px) => [-px, px].map((offset) => [x + offset, y + offset]);
    const exact = this.#map.queryRenderedFeatures([x, y], { layers });
    return exact.length ? exact : this.#map.queryRenderedFeatures(square(REACH_PX), { layers });
  }

  // A click expands a cluster. Pins that still lie on each other are selected in turn.
  async click(hits, onSelect) {
    const [{ source, geometry, properties }] = hits;
    if (properties.cluster) {
      const zoom = await this.#map.getSource(source).getClusterExpansionZoom(properties.cluster_id);
      return this.#map.easeTo({ center: geometry.coordinates, zoom: zoom + 0.3 }, { byUser: true });
    }
    const singles = hits.filter((hit) => hit.source === source && !hit.properties.cluster);
    const ids = [...new Set(singles.map((hit) => hit.properties.id))];
    onSelect(ids[(ids.indexOf(this.#selected) + 1) % ids.length]);
  }
}

function shape({ id, kind, at, error_m }, type, coordinates) {
  return feature(type, coordinates, { id, rank: ORDER.indexOf(kind), radius: worldPixels(error_m, at[1]) });
}

// A pill with the kind's symbol, which stretches round its number. A cluster is a square stack.
function addPinImage(map, kind, style) {
  const [ratio, width, height] = [2, 44, 34];
  const pen = new OffscreenCanvas(width * ratio, height * ratio).getContext("2d");
  const [fill, ink] = isFaint(kind) ? ["#f4f6f8", KINDS[kind].colour] : [KINDS[kind].colour, "#fff"];
  const inset = isFaint(kind) && style !== "-selected" ? 3 : 0;
  const box = (shift, stroke, lineWidth) => {
    Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth });
    pen.beginPath();
    pen.roundRect(
      5 + inset + shift,
      5 + inset - shift,
      width - 10 - inset,
      height - 10 - 2 * inset,
      style === "-many" ? 3 : 12,
    );
    pen.stroke();
    pen.fill();
  };
  pen.scale(ratio, ratio);
  if (style === "-many") box(3, ink, 2.5);
  if (style === "-selected") (box(0, "#17202a", 9), box(0, "#ffd23f", 6.5));
  else box(0, ink, 2.5);
  pen.setTransform(
    new DOMMatrix()
      .scale(ratio)
      .translate(16.5, height / 2)
      .scale(inset ? 0.75 : 0.95)
      .translate(-8, -8),
  );
  Object.assign(pen, { strokeStyle: ink, lineWidth: 2.2, lineCap: "round", lineJoin: "round" });
  pen.stroke(new Path2D(KINDS[kind].symbol));
  const scaled = (values) => values.map((value) => value * ratio);
  map.addImage(kind + style, pen.getImageData(0, 0, width * ratio, height * ratio), {
    pixelRatio: ratio,
    stretchX: [scaled([25, 27])],
    content: scaled([25, 0, 31, height]),
  });
}
