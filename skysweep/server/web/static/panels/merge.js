import { get } from "../api.js";
import { ask, field } from "../dialogs.js";
import { element, fill, quiet } from "../dom.js";
import { metres } from "../format.js";
import { describe } from "../kinds.js";
import { distanceM } from "../map/shapes.js";
import { crop } from "./pictures.js";

const NEIGHBOURS = 4;

const isClosed = ({ status }) => status === "dismissed" || status === "rescued";

// Asks which incident `source` belongs to. `merge` gets that one as the form showed it, and whether to close both.
export function askToMerge(page, source, merge) {
  const { replica } = page;
  const seen = new Map(replica.incidents); // What a colleague does after this makes the server refuse the merge.
  const into = field("Number of the incident to keep", "into", { type: "number", min: 1, required: true });
  const [neighbours, outcome] = [element("div"), element("div")];

  const row = (other) => {
    const apart = source.at && other.at ? `${metres(distanceM(source.at, other.at))} away · ` : "";
    const choose = () => {
      into.control.value = other.id;
      show();
    };
    return element(
      "button",
      { type: "button", className: "row", onclick: choose },
      other.picture && crop(other, ""),
      element("span", { className: "lines" }, element("strong", {}, `#${other.id}`), quiet(apart + describe(other))),
    );
  };
  const nearest = [...seen.values()]
    .filter((each) => source.at && each.at && each.id !== source.id)
    .map((each) => [distanceM(source.at, each.at), each.id])
    .sort(([a], [b]) => a - b)
    .slice(0, NEIGHBOURS)
    .map(([, id]) => id);

  function show() {
    const number = into.control.valueAsNumber;
    if (!seen.has(number) && replica.incidents.has(number)) seen.set(number, replica.incidents.get(number));
    const target = number !== source.id && seen.get(number);
    const listed = [...new Set([...nearest, ...(target ? [number] : [])])].map((id) => seen.get(id));
    fill(neighbours, listed, () => listed.map(row));
    listed.forEach(({ id }, index) => (neighbours.children[index].ariaCurrent = id === number));
    const both = target ? [seen.get(source.id), target] : [];
    fill(outcome, both, () => [closingChoice(both)]);
    outcome.hidden = !outcome.hasChildNodes();
  }
  into.control.oninput = show;
  show();

  ask(`#${source.id} is the same person as`, [into, neighbours, outcome], "Merge", async (values) => {
    const number = into.control.valueAsNumber;
    // An incident that this page has never shown counts as seen before any edit.
    const target = seen.get(number) ?? { id: number, edit: 0 };
    try {
      const kept = await merge(target, values.get("outcome") === "close");
      if ([source.id, kept.id].includes(page.selected)) page.select(kept.id); // Any other open card stays open.
    } catch (error) {
      if (error.status === 409) {
        replica.keep(await get(`incidents/${number}`));
        for (const id of [source.id, number]) seen.set(id, replica.incidents.get(id) ?? seen.get(id));
        if (seen.get(number)?.edit > target.edit) error.message += ". Nothing was merged: look at it again first.";
        show();
      }
      throw error;
    }
  });
}

// Where only one of the two is closed, the other is closed with it only by choice.
function closingChoice(both) {
  const [closed, open] = [both.find(isClosed), both.find((each) => !isClosed(each))];
  if (!closed || !open) return null;
  const option = (value, text) =>
    element(
      "label",
      { className: "check" },
      element("input", { type: "radio", name: "outcome", value, checked: value === "open" }),
      text,
    );
  return element(
    "fieldset",
    {},
    element("legend", {}, `#${closed.id} is ${closed.status}, but #${open.id} is not`),
    option("open", `Keep the person open (${describe(open)})`),
    option("close", `Close both (${describe(closed)})`),
  );
}
