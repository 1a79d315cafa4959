import { get, send } from "../api.js";
import { ask, attempt, choice, copier, field, openDialog, paragraph } from "../dialogs.js";
import { button, element } from "../dom.js";

const ADDRESSES = { rtmp: "Push RTMP to", srt: "or SRT to", dji_pilot: "In Pilot 2, open" };

export const dronePath = (id) => `drones/${encodeURIComponent(id)}`;

function showAddresses(id, addresses) {
  const rows = Object.entries(addresses).map(([kind, address]) => copier(ADDRESSES[kind] ?? kind, address));
  const advice = rows.length
    ? "Enter these in the controller. They hold the drone's key."
    : "Skysweep connects to this drone, so there is nothing to enter.";
  openDialog(`Addresses of ${id}`, paragraph(advice), ...rows).className = "wide";
}

export function addDrone(replica) {
  const number = (label, name) => field(label, name, { type: "number", step: "any" });
  const camera = [
    field("Camera, as named in cameras.yaml", "camera"),
    number("Focal length in mm, 35 mm equivalent", "focal_35mm"),
    number("Pitch of a fixed camera in degrees; −90 is down", "mount_pitch_deg"),
    choice("DJI lens that is streamed", "lens", { "": "Work it out", wide: "Wide", zoom: "Zoom", thermal: "Thermal" }),
  ];
  const fields = [
    field("Name", "id", { required: true }),
    field("Video address; leave empty if the controller pushes", "video", { placeholder: "rtsp://…" }),
    field("Telemetry: dji, or a MAVLink address", "telemetry", { placeholder: "udp://:14551" }),
    element("details", {}, element("summary", {}, "Camera"), ...camera),
  ];
  ask("Add a drone", fields, "Add drone", async (values) => {
    const { id, addresses } = await send(
      "POST",
      "drones",
      Object.fromEntries([...values].filter(([, value]) => value)),
    );
    replica.refresh("drones");
    showAddresses(id, addresses);
  });
}

export function droneControls(replica, { id, state }) {
  const change = async (method, tail) => {
    await send(method, dronePath(id) + tail);
    await replica.refresh("drones");
  };
  const consequence = paragraph("Its links stop and its addresses stop working. What it found and searched stays.");
  return [
    button(
      "Addresses",
      attempt(async () => showAddresses(id, await get(`${dronePath(id)}/addresses`))),
    ),
    state === "paused"
      ? button(
          "Resume",
          attempt(() => change("POST", "/resume")),
        )
      : button(
          "Pause",
          attempt(() => change("POST", "/pause")),
        ),
    button("Remove", () => ask(`Remove ${id}?`, [consequence], "Remove", () => change("DELETE", ""))),
  ];
}
