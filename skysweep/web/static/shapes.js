const METRES_A_DEGREE = 111_320;

const eastScale = (latitude) => METRES_A_DEGREE * Math.cos((latitude * Math.PI) / 180);

export const feature = (type, coordinates, properties = {}) => ({
  type: "Feature",
  geometry: { type, coordinates },
  properties,
});

// The same place, with a longitude within half a turn of `near`: a search may straddle the 180th meridian.
export const unwrap = ([longitude, latitude], near) => [longitude - 360 * Math.round((longitude - near) / 360), latitude];

export const path = (points) => points.map((point) => unwrap(point, points[0][0]));

export function circle([longitude, latitude], radiusM) {
  return Array.from({ length: 41 }, (_, step) => [
    longitude + (radiusM * Math.cos((step * Math.PI) / 20)) / eastScale(latitude),
    latitude + (radiusM * Math.sin((step * Math.PI) / 20)) / METRES_A_DEGREE,
  ]);
}

// Lines a round number of metres apart, for bearings where there is no base map.
export function grid(bounds) {
  const [[west, south], [east, north]] = bounds.toArray();
  const heightM = (north - south) * METRES_A_DEGREE;
  const decade = 10 ** Math.floor(Math.log10(heightM / 5));
  const stepM = decade * ([5, 2].find((factor) => factor * decade <= heightM / 5) ?? 1);
  const ticks = (from, to, step) =>
    Array.from({ length: Math.min((to - from) / step + 2, 100) }, (_, n) => (Math.floor(from / step) + n) * step);
  const eastStep = stepM / eastScale(Math.round((south + north) / 2));
  return [
    ...ticks(west, east, eastStep).map((x) => [[x, south], [x, north]]),
    ...ticks(south, north, stepM / METRES_A_DEGREE).map((y) => [[west, y], [east, y]]),
  ].map((line) => feature("LineString", line));
}
