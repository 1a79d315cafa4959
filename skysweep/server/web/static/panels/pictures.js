import { apiUrl, objectUrl } from "../api.js";
import { openDialog } from "../dialogs.js";
import { element, quiet } from "../dom.js";

const RETRY_MS = 5000;

// The score changes exactly when the picture does. One that fails, as while the link is down, is asked for again.
export function crop({ id, best }, alt, options = {}) {
  const src = apiUrl(`incidents/${id}/picture?${new URLSearchParams({ v: best?.score, ...options })}`);
  const image = element("img", { src, alt, loading: "lazy" });
  image.onerror = () => setTimeout(() => image.isConnected && (image.src = src), RETRY_MS);
  return image;
}

// Shows a picture or a clip in `node`, or the reason why there is none. What was there stays until then.
export async function loadMedia(node, path, tag, properties, options) {
  try {
    const src = await objectUrl(path, options);
    const media = element(tag, { ...properties, src });
    if (tag === "img") await media.decode().finally(() => URL.revokeObjectURL(src));
    else node.closest("dialog").addEventListener("close", () => URL.revokeObjectURL(src));
    if (!options?.signal.aborted) node.replaceChildren(media);
  } catch (error) {
    if (!options?.signal.aborted) node.replaceChildren(quiet(error.message));
  }
}

// Returns the function that loads a picture or a clip into the viewer.
function openViewer(title, tag, properties, ...controls) {
  const stage = element("div", { className: "stage" }, quiet("Loading"));
  const dialog = openDialog(title, ...controls, stage);
  let loading;
  dialog.className = "viewer";
  dialog.addEventListener("close", () => loading.abort());
  return (path, query) => {
    loading?.abort();
    loading = new AbortController();
    loadMedia(stage, `${path}?${new URLSearchParams(query)}`, tag, properties, { signal: loading.signal });
  };
}

// A person is a few pixels of a frame, so a click enlarges that spot.
function magnify({ target: image, offsetX, offsetY }) {
  if (image.classList.toggle("magnified")) image.style.transformOrigin = `${offsetX}px ${offsetY}px`;
}

export function viewFrame(title, path, query = {}) {
  const enhanced = element("input", { type: "checkbox" });
  const control = element("label", { className: "check" }, enhanced, "Enhanced");
  const load = openViewer(title, "img", { alt: title, onclick: magnify }, control);
  enhanced.onchange = () => load(path, { ...query, view: enhanced.checked ? "enhanced" : "raw" });
  enhanced.onchange();
}

export function viewClip(title, path, query) {
  openViewer(title, "video", { controls: true, autoplay: true, loop: true, muted: true, playsInline: true })(
    path,
    query,
  );
}
