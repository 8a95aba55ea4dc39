// Pictures that need the token, and so cannot be an <img>'s address.

import { h } from "./dom.js";
import { station } from "./station.js";
import { followPreview } from "./streams.js";

/** Resolves when the picture is ready to paint. */
export async function paint(image, blob) {
  const url = URL.createObjectURL(blob);
  image.src = url;
  await image.decode().catch(() => {}); // a newer picture has taken its place
  URL.revokeObjectURL(url);
}

/** The slot, live. It stops while the tab is hidden, so that nothing is lit for nobody. */
export function preview(signal, query) {
  const canvas = h("canvas.preview", {
    role: "img",
    "aria-label": "The slot, live",
    width: 300,
    height: 100,
  });
  const see = async (jpeg) => {
    if (!jpeg) return canvas.getContext("2d").reset();
    const picture = await createImageBitmap(jpeg);
    canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
    picture.close();
  };
  station.follow(({ state }) => ["fault", "offline"].includes(state) && see(null), signal);
  let watching;
  const watch = () => {
    watching?.abort();
    watching = new AbortController();
    if (!document.hidden) followPreview(see, AbortSignal.any([signal, watching.signal]), query);
  };
  document.addEventListener("visibilitychange", watch, { signal });
  watch();
  return canvas;
}
