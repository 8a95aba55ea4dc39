// The API, with a bearer token. It uses nothing else of ours, so another frontend can copy it.

/** A problem document, or the lack of any answer (code `unreachable`). */
export class Problem extends Error {
  constructor(problem, retryAfterS = 1) {
    super(problem.detail);
    Object.assign(this, problem, { retryAfterS });
  }

  /** Whether the same request may succeed a little later. */
  get passing() {
    return this.code === "unreachable" || this.status >= 500;
  }
}

export const sleep = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));

const UNREACHABLE = { code: "unreachable", detail: "the service does not answer" };
const PAUSES_S = [0.2, 0.6];

/** For a `catch`: the connection broke, unless `signal` broke it. */
const lost = (signal) => (error) => {
  throw signal?.aborted ? error : new Problem(UNREACHABLE);
};

/** Reading changes nothing, so it is safe to try again. */
export async function retried(read) {
  for (const seconds of PAUSES_S) {
    try {
      return await read();
    } catch (error) {
      if (!error.passing) throw error;
    }
    await sleep(seconds);
  }
  return read();
}

export const api = {
  base: "", // the service's origin, where it is not the page's
  token: null,

  /** `body` goes as JSON, unless it is a file. Resolves to the Response of a success. */
  async request(method, path, { body, query, signal, headers } = {}) {
    headers = { ...headers, ...(this.token && { Authorization: `Bearer ${this.token}` }) };
    if (body && !(body instanceof Blob)) {
      headers["Content-Type"] = "application/json";
      body = JSON.stringify(body);
    }
    const given = Object.entries(query ?? {}).filter(([, value]) => (value ?? "") !== "");
    const url = this.base + path + (given.length ? `?${new URLSearchParams(given)}` : "");
    const response = await fetch(url, { method, headers, body, signal }).catch(lost(signal));
    if (response.ok) return response;
    const problem = await response.json().catch(() => UNREACHABLE); // a proxy's own error page
    throw new Problem(problem, Number(response.headers.get("Retry-After")) || 1);
  },

  async json(method, path, options) {
    const response = await this.request(method, path, options);
    const text = await response.text().catch(lost(options?.signal));
    return text ? JSON.parse(text) : null;
  },

  get: (path, query, signal) => retried(() => api.json("GET", path, { query, signal })),
  post: (path, body, signal) => api.json("POST", path, { body, signal }),
  put: (path, body) => api.json("PUT", path, { body }),
  patch: (path, body) => api.json("PATCH", path, { body }),
  delete: (path, query) => api.json("DELETE", path, { query }),

  /** Null where the answer has no content. */
  blob: (path, query, signal) =>
    retried(async () => {
      const response = await api.request("GET", path, { query, signal });
      return response.status === 204 ? null : response.blob().catch(lost(signal));
    }),

  /** The items of every page of a list. */
  async all(path, query) {
    const items = [];
    let after;
    do {
      const page = await this.get(path, { ...query, limit: 500, after });
      items.push(...page.items);
      after = page.next;
    } while (after);
    return items;
  },
};
