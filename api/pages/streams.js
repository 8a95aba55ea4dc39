// The two endless answers. EventSource and <img> cannot send a token, so fetch reads them.

import { api, sleep } from "./client.js";

const RECONNECT_S = 1;
const SILENCE_S = 4; // the service sends a heartbeat twice a second

/**
 * Calls `hear(name, data)` for each event until `signal`. The state is `offline` while the service
 * cannot be reached or is silent, with a `message` if it said why. Rejects when the token is no
 * longer valid.
 */
export function followEvents(hear, signal) {
  const lost = ({ status, message }) =>
    hear("state", { state: "offline", ...(status && { message }) });
  return reconnecting(signal, lost, async () => {
    const silence = new AbortController();
    const startTimer = () => setTimeout(() => silence.abort(), 1000 * SILENCE_S);
    let timer = startTimer();
    const either = signal ? AbortSignal.any([signal, silence.signal]) : silence.signal;
    const { body } = await api.request("GET", "/events", { signal: either });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk; !(chunk = await reader.read()).done; ) {
      clearTimeout(timer);
      timer = startTimer();
      const blocks = (rest + chunk.value).replaceAll("\r", "").split("\n\n");
      rest = blocks.pop();
      for (const block of blocks) {
        const data = block.match(/^data: ?(.*)$/m);
        if (data) hear(block.match(/^event: ?(.*)$/m)?.[1], JSON.parse(data[1]));
      }
    }
  });
}

/** Calls `see(jpeg)` for each picture of the slot until `signal`, and `see(null)` between tries. */
export function followPreview(see, signal, query) {
  const lost = () => see(null);
  return reconnecting(signal, lost, async () => {
    const reader = (await api.request("GET", "/preview", { query, signal })).body.getReader();
    let bytes = new Uint8Array();
    for (let chunk; !(chunk = await reader.read()).done; ) {
      bytes = new Uint8Array([...bytes, ...chunk.value]);
      let newest;
      for (let part; (part = firstPart(bytes)); bytes = bytes.subarray(part.end)) {
        newest = bytes.subarray(part.start, part.end);
      }
      if (newest) await see(new Blob([newest], { type: "image/jpeg" }));
    }
  });
}

function firstPart(bytes) {
  const head = String.fromCharCode(...bytes.subarray(0, 256));
  const found = head.match(/content-length: *(\d+).*?\r\n\r\n/is);
  if (!found) return null;
  const start = found.index + found[0].length;
  const end = start + Number(found[1]);
  return end <= bytes.length ? { start, end } : null;
}

async function reconnecting(signal, lost, read) {
  while (!signal?.aborted) {
    try {
      await read();
      await sleep(0.1); // the service ended it, and the next try will tell why
    } catch (error) {
      if (error.status === 401) throw error;
      if (signal?.aborted) return;
      lost(error);
      await sleep(RECONNECT_S);
    }
  }
}
