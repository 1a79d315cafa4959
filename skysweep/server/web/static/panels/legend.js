import { serverNow } from "../api.js";
import { byId, element, fill, quiet, write } from "../dom.js";
import { ago, hectares } from "../format.js";
import { showBase } from "../map/base.js";
import { coverageColour } from "../map/ground.js";

// The choice of layers, and the key to the coverage.
export class Legend {
  #page;
  #choices = byId("layers").elements;
  #baseId;

  constructor(page) {
    this.#page = page;
    byId("layers").onchange = ({ target }) => {
      if (target.name === "base") localStorage.base = target.value;
      page.draw();
    };
  }

  show() {
    const { replica, chart } = this.#page;
    const { coverage, maps = [] } = replica;
    const view = this.#choices.coverage.value;
    const searched = coverage?.newest_look && [
      `${hectares(coverage.searched_ha)} searched`,
      `newest look ${ago(coverage.newest_look)}`,
    ];
    fill(byId("searched"), searched ?? !coverage, () =>
      searched
        ? [element("strong", {}, searched[0]), quiet(` · ${searched[1]}`)]
        : [coverage ? "No ground has been searched yet" : "Loading coverage"],
    );
    const steps = (view === "age" ? coverage?.ages : view === "quality" && coverage?.levels) || [];
    const [waiting, lost] = ["waiting", "lost"].map((state) =>
      replica.deferred?.features.some((each) => each.properties.state === state),
    );
    fill(byId("swatches"), [steps, waiting, lost], () => [
      view === "off" ? element("li", {}, "Coverage is hidden") : swatch("Not searched"),
      ...steps.map(({ name, colour }) => swatch(name, `linear-gradient(${coverageColour(colour)} 0 0), var(--ground)`)),
      waiting && swatch("Awaits analysis", "repeating-linear-gradient(90deg, #ffd23f 0 5px, #201800 0 8px)"),
      lost && swatch("Video lost", "linear-gradient(#201800 25%, #ff6a4d 0 75%, #201800 0)"),
    ]);
    const chosen = (id) => id === localStorage.base;
    fill(this.#choices.base, maps, () =>
      [...maps, { id: "", name: "None: grid only" }].map(({ id, name }) => new Option(name, id, false, chosen(id))),
    );
    if (!chart) return;

    // The colours of age change with no new look.
    const minute = view === "age" ? Math.floor(serverNow() / 60_000) : "";
    chart.ground.showCoverage(view, coverage?.updated_at && coverage.updated_at + minute);
    for (const group of ["weak", "dismissed"]) chart.pins.setVisible(group, this.#choices[group].checked);
    const base = maps.find(({ id }) => id === this.#choices.base.value);
    if (base?.id === this.#baseId) return;
    this.#baseId = base?.id;
    showBase(chart.map, base);
    write(byId("attribution"), base?.attribution ?? "");
  }
}

function swatch(name, background = "") {
  const patch = element("i");
  patch.style.background = background;
  return element("li", {}, patch, name[0].toUpperCase() + name.slice(1));
}
