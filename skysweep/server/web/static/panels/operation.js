import { apiUrl, send } from "../api.js";
import { ask, field, openDialog, paragraph } from "../dialogs.js";
import { button, element, facts } from "../dom.js";
import { LOCAL_ZONE, clock } from "../format.js";

const PATIENT = { signal: null }; // Archiving a long search can take minutes.

// Every change here comes back as an `operation` event, to this page and to all others.
export function manageOperation({ id, name, state, started_at, time_zone }) {
  const step = (label, explanation, fields, submit) =>
    button(label, () => {
      dialog.close();
      ask(label, [paragraph(explanation), ...fields], label, submit);
    });
  const nameField = (value) => field("Name", "name", { required: true, value });
  const zoneField = (value) => field("Time zone of reports", "time_zone", { required: true, value });
  const post = (path) => (values) => send("POST", `operation/${path}`, Object.fromEntries(values), PATIENT);
  const actions = [
    step(
      "Rename",
      "The name heads the page and the reports.",
      [nameField(name), zoneField(time_zone || LOCAL_ZONE)],
      (values) => send("PATCH", "operation", Object.fromEntries(values)),
    ),
    state === "closed"
      ? step("Reopen the operation", "Video is analysed again, and incidents can be changed.", [], post("reopen"))
      : step(
          "Close the operation",
          "No more video is analysed, and nothing can be changed, until it is reopened.",
          [],
          post("close"),
        ),
    element("a", { className: "button", href: apiUrl("operation/archive"), download: "" }, "Download the archive"),
    step(
      "Start a new operation",
      "This one is archived on the server, and every map starts empty.",
      [nameField(""), zoneField(LOCAL_ZONE)],
      post("new"),
    ),
    step(
      "Restore an archive",
      "This operation must be empty, so start a new one first. The archive comes back closed.",
      [field("Archive", "file", { type: "file", required: true })],
      (values) => send("PUT", "operation/archive", values.get("file"), PATIENT),
    ),
    step(
      "Purge",
      "This deletes the operation for good, with its pictures and video.",
      [field(`Type its name, ${name}`, "name")],
      (values) => {
        if (values.get("name").trim() !== name) throw new Error("That is not this operation's name");
        return send("DELETE", `operation?${new URLSearchParams({ confirm: id })}`, undefined, PATIENT);
      },
    ),
  ];
  const known = element(
    "dl",
    {},
    ...facts({ Name: name, State: state, Started: started_at && clock(started_at), "Time zone": time_zone }),
  );
  const dialog = openDialog("Operation", known, element("div", { className: "options" }, ...actions));
}
