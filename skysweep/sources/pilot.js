// Connects DJI Pilot 2 to Skysweep through its JSBridge. Pilot's browser is old, so this is plain ES2017.
"use strict";

const RTMP = 2;

function show(id, text) {
  document.getElementById(id).textContent = text;
}

// The bridge answers in JSON text, with a code of 0 for success.
function pilot(name, ...values) {
  const reply = JSON.parse(window.djiBridge[name](...values));
  if (reply.code !== 0) throw new Error(`DJI Pilot 2 refused ${name}: ${reply.message}`);
  return reply.data;
}

async function skysweep(route, content) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(content) };
  const reply = await fetch(`${location.pathname}/${route}`, content ? post : {});
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.detail);
  return answer;
}

function load(component, parameters) {
  if (String(pilot("platformIsComponentLoaded", component)) === "true") pilot("platformUnloadComponent", component);
  pilot("platformLoadComponent", component, JSON.stringify(parameters));
}

// With the aircraft switched off there is none yet; the controller reports it later by MQTT.
function aircraftSerial() {
  return JSON.parse(window.djiBridge.platformGetAircraftSN()).data || null;
}

window.onCloudState = (connected) => show("position", String(connected) === "true" ? "Connected" : "Not connected");

window.onVideoState = (state) => {
  const { fps } = typeof state === "string" ? JSON.parse(state) : state;
  show("video", fps > 0 ? `Sending ${fps} frames a second` : "Not sending");
};

async function connect() {
  if (!window.djiBridge) throw new Error("Open this address in DJI Pilot 2, under Cloud Service, Open Platforms.");
  const { app_id, app_key, licence } = await skysweep("licence");
  pilot("platformVerifyLicense", app_id, app_key, licence);
  const controller = pilot("platformGetRemoteControllerSN");
  const session = await skysweep("session", { controller, aircraft: aircraftSerial() });
  show("title", `Skysweep: ${session.drone}`);
  pilot("platformSetWorkspaceId", session.workspace);
  pilot("platformSetInformation", "Skysweep", session.drone, "Search and rescue");
  load("thing", Object.assign({ connectCallback: "onCloudState" }, session.mqtt));
  if (!session.rtmp) return show("video", "Comes by another link");
  load("liveshare", { videoPublishType: "video-by-manual", statusCallback: "onVideoState" });
  pilot("liveshareSetConfig", RTMP, JSON.stringify({ url: session.rtmp }));
  show("video", "Starting");
  pilot("liveshareStartLive");
}

function attempt() {
  show("problem", "");
  connect().catch((error) => show("problem", error.message));
}

document.getElementById("again").addEventListener("click", attempt);
attempt();
