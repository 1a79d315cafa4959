// What an incident is to the coordinator, most urgent first. Each has a symbol and words, so colour is never alone.
export const KINDS = {
  alert: { name: "New alert", colour: "#c62a06", symbol: "M8 3v6M8 12.7v.1" },
  confirmed: { name: "Needs a team", colour: "#a0177f", symbol: "M3.5 8.5l3 3 6-7" },
  assigned: { name: "Team sent", colour: "#0b5cad", symbol: "M3 8h9M8.5 4l4 4-4 4" },
  rescued: { name: "Rescued", colour: "#1c6e3a", symbol: "M3.5 7.5L8 3.5l4.5 4v5h-9z" },
  weak: { name: "Weak sighting", colour: "#5a6672", symbol: "M5.5 5.5a2.5 2.5 0 1 1 4 2c-1 .7-1.5 1-1.5 2M8 12.9v.1" },
  dismissed: { name: "Dismissed", colour: "#5a6672", symbol: "M4.5 4.5l7 7M11.5 4.5l-7 7" },
};

export const REASONS = { object: "An object", own_team: "Our own team", animal: "An animal", other: "Something else" };

export const kindOf = ({ status, alert }) => (status !== "new" ? status : alert ? "alert" : "weak");

export function describe({ kind, team, reason }) {
  if (kind === "assigned") return `Assigned to ${team}`;
  return kind === "dismissed" ? `Dismissed: ${REASONS[reason].toLowerCase()}` : KINDS[kind].name;
}

export const doing = ({ action }) =>
  action === "unknown" ? "" : action === "lying" ? "Lying still" : action[0].toUpperCase() + action.slice(1);

// As `rank` on the server: whoever lies still or waves comes first, though a weak sighting rises only so far.
export const priority = ({ kind, confidence, urgent }) => confidence + (urgent ? (kind === "weak" ? 0.2 : 1) : 0);

export function symbol(kind) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.classList.add("symbol");
  svg.style.background = KINDS[kind].colour;
  svg.ariaHidden = true;
  path.setAttribute("d", KINDS[kind].symbol);
  svg.append(path);
  return svg;
}
