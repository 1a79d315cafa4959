import { apiUrl } from "../api.js";
import { INK, PAPER, label, overlay, themed } from "./layers.js";
import { feature, grid, pointsOf } from "./shapes.js";

// What lies on the ground: coverage, the grid, search areas, and stretches that were flown but not analysed.
export class Ground {
  #map;
  #tiles;

  constructor(map, onGrid) {
    this.#map = map;
    const showGrid = overlay(map, "grid", { line: { type: "line", paint: { "line-color": "#808b96", "line-opacity": 0.25 } } });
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
    const top = ({ geometry, properties }) => feature("Point", pointsOf(geometry).reduce((a, b) => (b[1] > a[1] ? b : a)), properties);
    this.showAreas = (areas) => showAreas([...areas, ...areas.map(top)]);
    this.showDeferred = overlay(map, "deferred", {
      casing: { type: "line", paint: { "line-color": themed("#201800", "#000"), "line-width": 7 } },
      line: { type: "line", paint: { "line-color": "#ffd23f", "line-width": 5, "line-dasharray": [1.5, 1] } },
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
      map.addLayer({ id: "coverage", type: "raster", source, paint: { "raster-fade-duration": 0, "raster-resampling": "nearest" } }, "grid-line");
    }
  }
}
