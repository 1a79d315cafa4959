import { apiUrl, send } from "../api.js";
import { ask, field, openDialog, paragraph, toast } from "../dialogs.js";
import { Views, arrange, button, byId, element, fill, quiet } from "../dom.js";
import { count, hectares, percent } from "../format.js";
import { feature } from "../map/shapes.js";

// The search areas, and the share of each that has been searched.
export class Areas {
  #page;
  #rows;

  constructor(page) {
    this.#page = page;
    const create = ({ id, name, geometry }) =>
      element(
        "li",
        {},
        button("", () => page.chart?.showShape(geometry), { className: "area", title: "Show it on the map" }),
        button("Gaps", () => this.#options(id, name), { ariaLabel: `Gaps and options of ${name}` }),
      );
    const paint = (row, { name, area_ha, covered_share }) =>
      fill(row.firstChild, [name, covered_share], () => [
        element("span", {}, name, quiet(` ${hectares(area_ha)}`)),
        element("strong", {}, percent(covered_share)),
        element("progress", { value: covered_share, ariaLabel: "Share searched" }),
      ]);
    this.#rows = new Views(create, paint);
    byId("draw-area").onclick = () =>
      page.picker.outline((corners, name) => this.#add(name, feature("Polygon", [[...corners, corners[0]]])));
    byId("import-area").onclick = () => {
      const file = field("GeoJSON, KML, KMZ or GPX file", "file", { type: "file", required: true });
      ask(
        "Import search areas",
        [file, field("Name (optional)", "name", { maxLength: 60 })],
        "Import",
        async (values) => {
          await this.#add(values.get("name"), values.get("file"));
          page.chart?.showAll();
        },
      );
    };
  }

  show() {
    const areas = (this.#page.replica.areas?.features ?? []).map(({ properties, geometry }) => ({
      ...properties,
      geometry,
    }));
    arrange(byId("areas"), this.#rows.update(areas));
  }

  async #add(name, content) {
    const { skipped } = await send("POST", `areas?${new URLSearchParams(name ? { name } : {})}`, content);
    if (skipped) toast(`Left out ${count(skipped, "line")} of the file that went round no ground`, true);
    await this.#page.replica.refresh("areas");
  }

  #options(id, name) {
    const links = ["KML", "GPX", "GeoJSON"].map((format) =>
      element(
        "a",
        { className: "button", href: apiUrl(`areas/${id}/gaps.${format.toLowerCase()}`), download: "" },
        format,
      ),
    );
    const remove = () => {
      dialog.close();
      ask(
        `Delete ${name}?`,
        [paragraph("Only the outline goes. The coverage and the incidents stay.")],
        "Delete",
        async () => {
          await send("DELETE", `areas/${id}`);
          await this.#page.replica.refresh("areas");
        },
      );
    };
    const dialog = openDialog(
      name,
      paragraph("Export the ground that has not been searched, to fly it again:"),
      element("div", { className: "buttons" }, ...links),
      byId("draw-area").closest("[hidden]")
        ? null
        : element("div", { className: "buttons apart" }, button("Delete this area", remove)),
    );
  }
}
