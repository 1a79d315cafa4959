import { request } from "./api.js";

const SILENT_MS = 12_000; // The server sends something every 5 s.
const RETRY_MS = 1000;

// Follows the server's events for ever, and resumes where it was cut off.
// EventSource hides keep-alives and status codes, so it cannot tell a dead link or a revoked token from a quiet search.
export async function followEvents({ onOpen, onEvent, onCaughtUp, onLost }) {
  let lastId = null;
  for (;;) {
    const [link, openedAt] = [new AbortController(), Date.now()];
    const soon = async (promise) => {
      const timer = setTimeout(() => link.abort(), SILENT_MS);
      return promise.finally(() => clearTimeout(timer));
    };
    try {
      const headers = lastId ? { "Last-Event-ID": lastId } : {};
      const reply = await soon(request("events", { headers, signal: link.signal }));
      const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
      await onOpen();
      for (let rest = "", part; !(part = await soon(reader.read())).done;) {
        const blocks = (rest + part.value).split("\n\n");
        rest = blocks.pop();
        for (const block of blocks) {
          const fields = Object.fromEntries(block.split("\n").map((line) => line.split(/: ?(.*)/s, 2)));
          if (fields.event) await onEvent(fields.event, JSON.parse(fields.data));
          lastId = fields.id ?? lastId;
        }
        if (lastId) onCaughtUp();
      }
      // The server ends a long stream now and then, which is no loss unless the next one fails.
      if (Date.now() - openedAt > SILENT_MS) continue;
    } catch (error) {
      console.info("The event stream broke:", error);
    }
    link.abort();
    onLost();
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
