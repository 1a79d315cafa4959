import { apiUrl, get } from "../api.js";
import { attempt } from "../dialogs.js";
import { button, byId, element, fill, write } from "../dom.js";
import { LOCAL_ZONE } from "../format.js";
import { showHelp } from "../keys.js";
import { symbol } from "../kinds.js";
import { addDrone } from "./drone-setup.js";
import { manageOperation } from "./operation.js";
import { manageTokens } from "./tokens.js";

const TALLIES = { alert: "to review", confirmed: "to assign", assigned: "team sent", rescued: "rescued" };

// The top bar: how the search stands, the menus, and what this role is offered.
export class Header {
  #page;
  #tallies;
  #guarded = [...document.querySelectorAll("[data-needs]")];

  constructor(page) {
    this.#page = page;
    this.#tallies = Object.entries(TALLIES).map(([kind, words]) => {
      const number = element("strong");
      const node = button(symbol(kind), () => page.queue.selectFirst(kind));
      node.append(number, ` ${words}`);
      byId("tallies").append(node);
      return { kind, node, number };
    });
    for (const menu of [byId("menu"), byId("exports")]) menu.addEventListener("click", () => menu.hidePopover());
    byId("exports").ontoggle = attempt(({ newState }) => newState === "open" && this.#listExports());
    byId("help").onclick = showHelp;
    byId("add-drone").onclick = () => addDrone(page.replica);
    byId("manage-tokens").onclick = manageTokens;
    byId("manage-operation").onclick = () => manageOperation(page.replica.operation);
    byId("sign-out").onclick = attempt(async () => {
      await fetch("/signout", { method: "POST" });
      location.assign("/signin");
    });
  }

  async #listExports() {
    const listed = await get("exports");
    const query = new URLSearchParams({ time_zone: this.#page.replica.operation?.time_zone || LOCAL_ZONE });
    fill(byId("exports"), [listed, `${query}`], () =>
      listed.map(({ file_name, label }) =>
        element("a", { href: apiUrl(`exports/${file_name}?${query}`), download: "" }, label),
      ),
    );
  }

  show({ drones }) {
    const { me, operation, connected, lostAt, incidents } = this.#page.replica;
    const { totals } = this.#page.queue;
    for (const { kind, node, number } of this.#tallies) {
      write(number, (totals[kind] ?? 0).toLocaleString());
      node.classList.toggle("none", !totals[kind]);
    }
    document.title = totals.alert ? `(${totals.alert}) Skysweep` : "Skysweep";
    write(byId("operation"), operation?.name ?? "");
    write(byId("me"), me ? `Signed in as ${me.name} (${me.role})` : "");
    write(byId("connection"), connected ? "Connected" : lostAt ? "Not connected" : "Connecting");
    byId("connection").className = connected ? "live" : "warning";
    byId("simulated").hidden = !drones.some((drone) => drone.simulated) && !incidents.values().next().value?.simulated;
    const operator = me?.role === "operator";
    const may = { operator, editor: (operator || me?.role === "coordinator") && operation.state !== "closed" };
    for (const node of this.#guarded) node.hidden = !may[node.dataset.needs];
  }
}
