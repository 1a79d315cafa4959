import { get, send } from "../api.js";
import { ask, attempt, choice, copier, field, openDialog, paragraph } from "../dialogs.js";
import { button, element, quiet } from "../dom.js";
import { clock } from "../format.js";

const ROLES = {
  coordinator: "Coordinator: reviews and assigns",
  viewer: "Viewer: only looks",
  operator: "Operator: also manages drones and tokens",
  drone: "Drone: only sends its poses",
};

export function manageTokens() {
  const list = element("ul", { className: "listing" });
  const refresh = attempt(async () => {
    const rows = (await get("tokens")).map((token) => tokenRow(token, refresh));
    list.replaceChildren(
      ...(rows.length ? rows : [element("li", {}, quiet("None yet. Give each desk or tablet its own."))]),
    );
  });
  openDialog(
    "Tokens",
    list,
    element(
      "div",
      { className: "buttons" },
      button("New token", () => addToken(refresh), { className: "primary" }),
    ),
  );
  refresh();
}

function tokenRow({ id, name, role, drone, made_by, made_at }, refresh) {
  const revoke = () =>
    ask(`Revoke ${name}?`, [paragraph("Whoever holds it is signed out at once.")], "Revoke", async () => {
      await send("DELETE", `tokens/${id}`);
      refresh();
    });
  const lines = [element("strong", {}, name), quiet(`${role} ${drone ?? ""} · by ${made_by}, ${clock(made_at)}`)];
  return element(
    "li",
    {},
    element("span", { className: "lines" }, ...lines),
    button("Revoke", revoke, { ariaLabel: `Revoke ${name}` }),
  );
}

function addToken(refresh) {
  const [role, drone] = [choice("Role", "role", ROLES), field("Drone", "drone", { required: true })];
  role.onchange = () => (drone.hidden = drone.control.disabled = role.control.value !== "drone");
  role.onchange();
  const fields = [
    field("Name, as histories will show it", "name", { required: true, placeholder: "Day desk" }),
    role,
    drone,
  ];
  ask("New token", fields, "Make token", async (values) => {
    const { name, token, link, qr } = await send("POST", "tokens", Object.fromEntries(values));
    refresh();
    openDialog(
      `Token for ${name}`,
      paragraph("It is shown only now. Whoever has it can sign in."),
      qr && element("img", { src: qr, alt: "QR code of the sign-in link", className: "qr" }),
      link && copier("Link", link),
      copier("Token", token),
    );
  });
}
