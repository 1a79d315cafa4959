const TIMEOUT_MS = 20_000;

let clockOffsetMs = 0;

// A tablet that has been offline for days may not know the time, so ages go by the server's clock.
export const serverNow = () => Date.now() + clockOffsetMs;

export const apiUrl = (path) => `/api/v1/${path}`;

// The reply, or an error whose message can be shown as it is.
export async function request(path, options = {}) {
  const reply = await fetch(apiUrl(path), { signal: AbortSignal.timeout(TIMEOUT_MS), ...options }).catch(() => {
    throw new Error(`The server did not answer.${options.method ? " This may not have been saved." : ""}`);
  });
  if (reply.status === 401) location.assign("/signin");
  if (!reply.ok) {
    const { detail = `the server answered ${reply.status}` } = await reply.json().catch(() => ({}));
    throw Object.assign(new Error(detail[0].toUpperCase() + detail.slice(1)), { status: reply.status });
  }
  const offsetMs = Date.parse(reply.headers.get("date")) - Date.now();
  clockOffsetMs = Math.abs(offsetMs) > 5000 ? offsetMs : 0; // The header has whole seconds only.
  return reply;
}

export const get = async (path) => (await request(path)).json();

export async function send(method, path, content, options) {
  const json = content !== undefined && !(content instanceof Blob);
  const headers = json ? { "Content-Type": "application/json" } : {};
  const reply = await request(path, { method, headers, body: json ? JSON.stringify(content) : content, ...options });
  return reply.status === 204 ? null : reply.json();
}

// This fetches, since a plain `src` would lose the server's reason for having no picture. Revoke the address after use.
export const objectUrl = async (path, options) => URL.createObjectURL(await (await request(path, options)).blob());
