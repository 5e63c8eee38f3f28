// Calls to the server that this page came from.

import { parse } from "./json.js";
import { saved } from "./saved.js";

/** A call's answer. `key` makes a write safe to repeat. */
export async function call(name, body = {}, options = {}) {
  return parse(await (await send(name, body, options)).text());
}

/** The response, if the call worked. Else it throws an error with the server's message and `status`. */
export async function send(name, body, { signal, key } = {}) {
  const token = saved("token");
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  if (key) headers["Idempotency-Key"] = key;
  let response;
  try {
    response = await fetch(`v1/${name}`, { method: "POST", headers, body: JSON.stringify(body), signal });
  } catch (error) {
    throw signal?.aborted ? error : new Error("The server does not answer. Is longhold serve still running?");
  }
  if (response.ok) return response;
  const { status } = response;
  const refusal = await response.json().catch(() => null); // a proxy's may not be JSON
  if (status === 401 && token === saved("token")) dispatchEvent(new Event("tokenrefused"));
  throw Object.assign(new Error(refusal?.error?.message ?? `The server answered ${status}.`), { status });
}

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
