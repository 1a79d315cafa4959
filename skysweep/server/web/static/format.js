import { serverNow } from "./api.js";

const TIME = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const DAY_AND_TIME = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

export const LOCAL_ZONE = TIME.resolvedOptions().timeZone;

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

// Rounded down: 100% must mean all of it.
export const percent = (share) => `${Math.floor(share * 100 + 1e-9)}%`;
export const confidence = (share) => percent(Math.min(share, 0.99));
export const hectares = (ha) => `${ha.toLocaleString([], { maximumFractionDigits: ha < 1 ? 2 : 1 })} ha`;
export const metres = (m) => (m < 1000 ? `${Math.ceil(m)} m` : `${(m / 1000).toFixed(1)} km`);
export const decimal = ([longitude, latitude]) => `${latitude.toFixed(5)}, ${longitude.toFixed(5)}`;

export function duration(s) {
  if (s < 100) return `${Math.round(Math.max(s, 0))} s`;
  if (s < 6000) return `${Math.round(s / 60)} min`;
  return s < 172_800 ? `${Math.round(s / 3600)} h` : `${Math.round(s / 86_400)} days`;
}

export const ago = (time) => `${duration((serverNow() - new Date(time)) / 1000)} ago`;

export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date(serverNow()).toDateString() ? TIME : DAY_AND_TIME).format(date);
}

const NUMBER = String.raw`\d+(?:\.\d+)?`;
const angle = (sides) =>
  String.raw`(-?)(${NUMBER})(?:[° ] *(${NUMBER})(?:['′ ] *(${NUMBER})["″]?)?['′]?)?°? *([${sides}]?)`;
const POSITION = new RegExp(String.raw`^${angle("NS")} *(?:,|(?<=[NS])) *${angle("EW")}$`, "i");

// Degrees, with or without minutes and seconds, latitude first. Anything doubtful is refused: a team would go there.
export function parsePosition(text) {
  const found = POSITION.exec(text.trim().replace(/^(-?\d+\.\d+) +(-?\d+\.\d+)$/, "$1, $2"));
  const [latitude, longitude] = [1, 6].map((start) => {
    const [minus, degrees, minutes = 0, seconds = 0, side] = found?.slice(start, start + 5) ?? [];
    // Whole degrees alone are most likely the halves of a number with a decimal comma.
    const misplacedFraction = minutes ? degrees.includes(".") || (seconds && minutes % 1) : !degrees?.includes(".");
    const doubtful = minutes >= 60 || seconds >= 60 || (minus && side) || misplacedFraction;
    return doubtful ? NaN : (minus || /[SW]/i.test(side) ? -1 : 1) * (+degrees + minutes / 60 + seconds / 3600);
  });
  if (Math.abs(latitude) <= 90 && Math.abs(longitude) <= 180) return [longitude, latitude];
  throw new Error("Give the latitude, then the longitude: 43.50812, 16.44023 or 43 30.487 N, 16 26.414 E");
}
