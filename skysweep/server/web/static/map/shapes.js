const METRES_A_DEGREE = 111_320;

const eastScale = (latitude) => METRES_A_DEGREE * Math.cos((latitude * Math.PI) / 180);

export const feature = (type, coordinates, properties = {}) => ({
  type: "Feature",
  geometry: { type, coordinates },
  properties,
});

export const collection = (features) => ({ type: "FeatureCollection", features });

// The same place, with a longitude within half a turn of `near`: a search may straddle the 180th meridian.
export const unwrap = ([longitude, latitude], near) => [
  longitude - 360 * Math.round((longitude - near) / 360),
  latitude,
];

export const path = (points) => points.map((point) => unwrap(point, points[0][0]));

export const ring = (points) => path([...points, points[0]]);

export const pointsOf = ({ coordinates }) =>
  Array.isArray(coordinates[0][0]) ? coordinates.flatMap((part) => pointsOf({ coordinates: part })) : coordinates;

export function distanceM(from, to) {
  const [longitude, latitude] = unwrap(to, from[0]);
  return Math.hypot((longitude - from[0]) * eastScale(latitude), (latitude - from[1]) * METRES_A_DEGREE);
}

export function circle([longitude, latitude], radiusM) {
  return Array.from({ length: 61 }, (_, step) => [
    longitude + (radiusM * Math.cos((step * Math.PI) / 30)) / eastScale(latitude),
    latitude + (radiusM * Math.sin((step * Math.PI) / 30)) / METRES_A_DEGREE,
  ]);
}

// A length on the ground, in pixels of a map at zoom 0.
export const worldPixels = (lengthM, latitude) => (lengthM * 512) / (360 * eastScale(latitude));

// Lines a round number of metres apart. They reach a view beyond each edge, so a pan needs no new ones.
export function grid(bounds) {
  const [[west, south], [east, north]] = bounds.toArray();
  const [width, height] = [east - west, north - south];
  const roughM = (height * METRES_A_DEGREE) / 4;
  const decade = 10 ** Math.floor(Math.log10(roughM));
  const stepM = decade * ([5, 2].find((factor) => factor * decade <= roughM) ?? 1);
  const [left, right, bottom, top] = [
    west - width,
    east + width,
    Math.max(south - height, -85),
    Math.min(north + height, 85),
  ];
  const ticks = (from, to, step) =>
    Array.from({ length: Math.min((to - from) / step + 2, 300) }, (_, n) => (Math.floor(from / step) + n) * step);
  const lines = [
    ...ticks(left, right, stepM / eastScale(Math.round((south + north) / 2))).map((x) => [
      [x, bottom],
      [x, top],
    ]),
    ...ticks(bottom, top, stepM / METRES_A_DEGREE).map((y) => [
      [left, y],
      [right, y],
    ]),
  ];
  return { stepM, lines: feature("MultiLineString", lines) };
}
