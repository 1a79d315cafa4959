import { collection } from "./shapes.js";

export const DARK = ["to-boolean", ["global-state", "dark"]];
export const themed = (light, dark) => ["case", DARK, dark, light];
export const INK = themed("#17202a", "#e9eef3");
export const PAPER = themed("#ffffff", "#12171c");

// With no glyph server, MapLibre draws text in the browser's own fonts.
export const FONT = ["Arial Bold", "sans-serif"];

export const label = (text) => ({
  type: "symbol",
  layout: { "text-field": text, "text-font": FONT, "text-size": 12 },
  paint: { "text-color": INK, "text-halo-color": PAPER, "text-halo-width": 1.5 },
});

// Adds a GeoJSON source with its layers, and gives the function that sets its features.
export function overlay(map, source, layers, options = {}) {
  map.addSource(source, { type: "geojson", data: collection([]), maxzoom: 20, ...options });
  for (const [name, layer] of Object.entries(layers)) map.addLayer({ id: `${source}-${name}`, source, ...layer });
  let shown;
  return (features) => {
    const text = JSON.stringify(features);
    if (text !== shown) map.getSource(source).setData(collection(features));
    shown = text;
  };
}
