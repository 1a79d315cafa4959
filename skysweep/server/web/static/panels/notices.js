import { byId, element, fill } from "../dom.js";
import { clock } from "../format.js";
import { symbol } from "../kinds.js";

const ALARMS_SHOWN = 2;

// What must not be missed, over the map: a lost connection, a closed operation, alarms and unopened alerts.
export class Notices {
  #page;
  #unopened = new Set();

  constructor(page) {
    this.#page = page;
    byId("news").onclick = () =>
      this.#unopened.size ? page.select([...this.#unopened].at(-1)) : page.queue.selectFirst("alert");
  }

  show() {
    const { replica, selected } = this.#page;
    const grave = [
      replica.lostAt &&
        `No connection to the server since ${clock(replica.lostAt)}. This page is out of date, and new alerts will not sound. It keeps trying.`,
      replica.operation?.state === "closed" &&
        "This operation is closed: no video is analysed, and nothing can be changed.",
    ].filter(Boolean);
    const failures = replica.connected
      ? [...replica.failures].map(([route, reason]) => `Could not refresh ${route}. ${reason}`)
      : [];
    const alarms = [
      ...(replica.status?.alarms ?? []).map(({ message }) => message[0].toUpperCase() + message.slice(1)),
      ...failures,
    ];
    fill(byId("notices"), [grave, alarms], () => {
      const lines = alarms.map((text) => element("p", { className: "warning" }, text));
      const rest = lines.splice(lines.length > ALARMS_SHOWN ? ALARMS_SHOWN - 1 : Infinity);
      const open = byId("notices").querySelector("details")?.open;
      return [
        ...grave.map((text) => element("p", { className: "grave" }, text)),
        ...lines,
        rest.length &&
          element(
            "details",
            { open },
            element("summary", { className: "warning" }, `${rest.length} more alarms`),
            ...rest,
          ),
      ];
    });

    for (const id of replica.fresh) this.#unopened.add(id);
    for (const id of this.#unopened) {
      if (id !== selected && replica.incidents.get(id)?.kind === "alert") continue;
      this.#unopened.delete(id);
      if (replica.mergedInto.has(id)) this.#unopened.add(replica.mergedInto.get(id));
    }
    const { size } = this.#unopened;
    const text = size === 1 ? `New alert #${[...this.#unopened][0]}: open it` : `${size} new alerts: open the newest`;
    byId("news").hidden = !size;
    fill(byId("news"), text, () => [symbol("alert"), text]);
  }
}
