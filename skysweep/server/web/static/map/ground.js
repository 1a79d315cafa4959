import { apiUrl } from "../api.js";
import { INK, PAPER, label, overlay, themed } from "./layers.js";
import { feature, grid, pointsOf } from "./shapes.js";

const [OPACITY, TILE_OPACITY, DARK_FLOOR] = [0.7, 0.6, 0.15];

// On a dark map the lightness is turned over, so that ground searched better still stands out more.
const COVERAGE = {
  "raster-opacity": OPACITY,
  "raster-hue-rotate": themed(0, 180),
  "raster-brightness-min": themed(0, 1),
  "raster-brightness-max": themed(1, DARK_FLOOR),
  "raster-fade-duration": 0,
  "raster-resampling": "nearest",
};

// A colour of the tiles as that paint shows it, for the legend.
export function coverageColour(hex) {
  const light = hex.match(/\w\w/g).map((pair) => parseInt(pair, 16));
  const mean = (light[0] + light[1] + light[2]) / 3;
  const dark = light.map((value) => 255 - (1 - DARK_FLOOR) * (2 * mean - value));
  const css = (rgb) => `rgb(${rgb.join(" ")} / ${OPACITY * TILE_OPACITY})`;
  return `light-dark(${css(light)}, ${css(dark)})`;
}

// What lies on the ground: coverage, the grid, search areas, and stretches that were flown but not analysed.
export class Ground {
  #map;
  #tiles;

  constructor(map, onGrid) {
    this.#map = map;
    const showGrid = overlay(map, "grid", {
      line: { type: "line", paint: { "line-color": "#808b96", "line-opacity": 0.25 } },
    });
    const drawGrid = () => {
      const { stepM, lines } = grid(map.getBounds());
      showGrid([lines]);
      onGrid(stepM);
    };
    map.on("moveend", drawGrid);
    drawGrid();
    const point = ["==", ["geometry-type"], "Point"];
    const name = label(["get", "name"]);
    const showAreas = overlay(map, "areas", {
      casing: { type: "line", paint: { "line-color": PAPER, "line-width": 4, "line-opacity": 0.7 } },
      line: { type: "line", paint: { "line-color": INK, "line-width": 2 } },
      name: { ...name, filter: point, layout: { ...name.layout, "text-anchor": "bottom", "text-offset": [0, -0.3] } },
    });
    const top = ({ geometry, properties }) =>
      feature(
        "Point",
        pointsOf(geometry).reduce((a, b) => (b[1] > a[1] ? b : a)),
        properties,
      );
    this.showAreas = (areas) => showAreas([...areas, ...areas.map(top)]);
    const lost = ["==", ["get", "state"], "lost"];
    this.showDeferred = overlay(map, "deferred", {
      casing: { type: "line", layout: { "line-cap": "round" }, paint: { "line-color": "#201800", "line-width": 7 } },
      line: {
        type: "line",
        filter: ["!", lost],
        paint: { "line-color": "#ffd23f", "line-width": 5, "line-dasharray": [1.5, 1] },
      },
      lost: { type: "line", filter: lost, paint: { "line-color": "#ff6a4d", "line-width": 4 } },
    });
  }

  // `view` is quality, age or off. The tiles are fetched again when `version` changes.
  showCoverage(view, version) {
    const map = this.#map;
    const tiles = `${location.origin}${apiUrl("coverage/tiles")}/{z}/{x}/{y}.png?${new URLSearchParams({ view, v: version })}`;
    if (tiles === this.#tiles) return;
    this.#tiles = tiles;
    if (view === "off" || !version) {
      if (map.getLayer("coverage")) map.removeLayer("coverage").removeSource("coverage");
    } else if (map.getLayer("coverage")) {
      map.getSource("coverage").setTiles([tiles]);
    } else {
      const source = { type: "raster", tiles: [tiles], tileSize: 256, maxzoom: 16 };
      map.addLayer({ id: "coverage", type: "raster", source, paint: COVERAGE }, "grid-line");
    }
  }
}
