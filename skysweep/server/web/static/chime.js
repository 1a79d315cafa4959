import { byId, write } from "./dom.js";

const LABELS = { on: "Sound on", off: "Sound off", blocked: "Sound blocked" };

const audio = new AudioContext();
const toggle = byId("sound");
let muted = false; // This is not saved, so that the next shift does not inherit silence.
let stateWhenPressed;

const state = () => (muted ? "off" : audio.state === "running" ? "on" : "blocked");

function show() {
  write(toggle, LABELS[state()]);
  toggle.title = state() === "blocked" ? "The browser allows sound only after a click" : "";
  toggle.classList.toggle("warning", state() !== "on");
}

export function chime() {
  if (state() !== "on") return;
  const [tone, volume, now] = [audio.createOscillator(), audio.createGain(), audio.currentTime];
  [880, 1175, 1568].forEach((hertz, step) => {
    tone.frequency.setValueAtTime(hertz, now + step * 0.18);
    volume.gain.setValueAtTime(0.4, now + step * 0.18).exponentialRampToValueAtTime(0.02, now + step * 0.18 + 0.17);
  });
  tone.connect(volume).connect(audio.destination);
  tone.start();
  tone.stop(now + 0.54);
}

// Browsers allow sound only once the user has touched the page.
for (const name of ["pointerdown", "pointerup", "keydown"]) {
  addEventListener(name, () => {
    if (name !== "pointerup") stateWhenPressed = state();
    audio.resume();
  });
}
toggle.onclick = async () => {
  muted = stateWhenPressed === "on";
  await audio.resume();
  show();
  chime();
};
audio.onstatechange = show;
show();
