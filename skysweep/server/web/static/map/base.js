import { label, themed } from "./layers.js";

// Vector maps name their layers as they like, so the plain style goes by the words that the common schemas share.
const FILLS = [
  [/water|ocean/, themed("#b9d5ea", "#1b3347")],
  [/building/, themed("#d3cec7", "#333a42")],
  [/landcover|natural|park|wood|forest/, themed("#dbe7d0", "#18251d")],
  [/landuse|site/, themed("#e6e6dc", "#1a1f23")],
];
const LINES = [
  [/water|river|stream/, themed("#8dbbdd", "#2f587a"), 1.2],
  [/contour/, themed("#c7b299", "#4a4034"), 0.7],
  [/transport|road|street|path|track/, themed("#9b938a", "#5f6974"), 1.4],
  [/./, themed("#b3b8bd", "#3d4650"), 0.8],
];

function plainStyle(names) {
  const only = (type) => ["in", type, ["geometry-type"]];
  const styled = (table, build) =>
    names.flatMap((name) => {
      const rule = table.find(([pattern]) => pattern.test(name));
      return rule ? [{ "source-layer": name, ...build(...rule.slice(1)) }] : [];
    });
  const fill = (colour) => ({ type: "fill", filter: only("Polygon"), paint: { "fill-color": colour } });
  const known = (name) => FILLS.some(([pattern]) => pattern.test(name));
  return [
    ...FILLS.toReversed().flatMap((rule) => styled([rule], fill)),
    ...styled(LINES, (colour, width) => ({ type: "line", paint: { "line-color": colour, "line-width": width } })).map(
      (layer) => (known(layer["source-layer"]) ? { ...layer, filter: only("LineString") } : layer),
    ),
    ...styled([[/place|peak|poi|label/]], () => ({ ...label(["get", "name"]), filter: only("Point") })),
  ];
}

// Puts a map from `GET maps`, or none, under everything else.
export function showBase(map, base) {
  for (const id of map.getLayersOrder()) if (id.startsWith("base-")) map.removeLayer(id);
  if (map.getSource("base")) map.removeSource("base");
  if (!base) return;
  const { type, minzoom, maxzoom, bounds } = base;
  const raster = type === "raster";
  const tiles = [location.origin + base.tiles];
  map.addSource("base", {
    type,
    tiles,
    minzoom,
    maxzoom,
    ...(bounds && { bounds }),
    ...(raster && { tileSize: base.tile_size }),
  });
  const layers = raster
    ? [{ type, paint: { "raster-brightness-max": themed(1, 0.55) } }]
    : plainStyle((base.vector_layers ?? []).map((layer) => layer.id ?? layer));
  const [lowest] = map.getLayersOrder();
  layers.forEach((layer, index) => map.addLayer({ ...layer, id: `base-${index}`, source: "base" }, lowest));
}
