// Calls to the daemon. The token travels in a header, never in a cookie, so that a request which
// another site makes can't carry it.

const TOKEN_KEY = "tabledock.token";
const UNREACHABLE = "the daemon can't be reached: check that it is running";

/** The `origin` of the commits that the console makes. */
export const ORIGIN = "console";

export class Refusal extends Error {
  /** @param {string} message @param {number} status 0 if no answer came. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error @param {number} status */
export const hasStatus = (error, status) => error instanceof Refusal && error.status === status;

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY),
  /** @param {string} value @param {boolean} beyondThisTab */
  set: (value, beyondThisTab) =>
    (beyondThisTab ? localStorage : sessionStorage).setItem(TOKEN_KEY, value),
  forget: () => [sessionStorage, localStorage].forEach((store) => store.removeItem(TOKEN_KEY)),
};

/** @returns {Record<string, string>} */
function headers() {
  const value = token.get();
  return value ? { authorization: `Bearer ${value}` } : {};
}

/** @param {number} status @param {string} body */
function refusal(status, body) {
  if (status === 401) dispatchEvent(new Event("signedout"));
  const message = body.startsWith("{") ? JSON.parse(body).error : body;
  return new Refusal(message || `the daemon answered with status ${status}`, status);
}

/** @param {string} path @param {object | undefined} body @param {RequestInit} [options] */
async function send(path, body, options) {
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers: headers() };
  const response = await fetch(`/api/${path}`, { ...request, ...options }).catch((error) => {
    throw options?.signal?.aborted ? error : new Refusal(UNREACHABLE, 0);
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

/**
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export const call = async (path, body, signal) => (await send(path, body, { signal })).json();

/** @param {string} name @param {object} body @returns {Promise<any>} */
export const act = (name, body) => call(`actions/${name}`, body);

/** @param {string} table @param {AbortSignal} [signal] @returns {Promise<TableInfo>} */
export const tableInfo = (table, signal) => call("table", { table }, signal);

/** @param {Ticket} ticket @param {AbortSignal} [signal] @returns {Promise<RowPage>} */
export const readRows = (ticket, signal) => call("rows", ticket, signal);

/**
 * The values of a reply that has one on each line.
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<any>}
 */
export async function* lines(path, body, signal) {
  const response = await send(path, body, { signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { value } = await reader.read();
    if (value === undefined) return;
    const whole = (rest + value).split("\n");
    rest = whole.pop() ?? "";
    for (const line of whole) {
      const parsed = JSON.parse(line);
      if (parsed.error) throw refusal(parsed.status, line);
      yield parsed;
    }
  }
}

/**
 * Sends a file, and returns its id. `fetch` can't tell how much it has sent.
 * @param {File} file
 * @param {(share: number) => void} onProgress
 * @param {AbortSignal} signal Also discards the file, once it has arrived.
 * @returns {Promise<string>}
 */
export function sendFile(file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `/api/uploads?${encodeURIComponent(file.name)}`);
    Object.entries(headers()).forEach(([name, value]) => request.setRequestHeader(name, value));
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / (total || 1));
    request.onerror = () => reject(new Refusal("the upload broke off, and nothing was stored", 0));
    request.onabort = () => reject(signal.reason);
    request.onload = () => {
      if (request.status !== 200) return reject(refusal(request.status, request.responseText));
      const { id } = JSON.parse(request.responseText);
      // If this fails, the file expires by itself.
      const discard = () =>
        send(`uploads/${id}`, undefined, { method: "DELETE", keepalive: true }).catch(() => {});
      signal.addEventListener("abort", discard);
      resolve(id);
    };
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}
