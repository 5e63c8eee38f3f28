// What stands in for content that is loading, missing or failed.

import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

/** An element that shows a placeholder, then what `load` gives, or its error and a way to try again. */
export function loading(load, placeholder = skeleton()) {
  const element = h("div.loaded");
  async function attempt() {
    fill(element, placeholder).setAttribute("aria-busy", "true");
    try {
      fill(element, await load());
    } catch (error) {
      if (error.name !== "AbortError") fill(element, failure(error, attempt));
    }
    element.removeAttribute("aria-busy");
  }
  attempt();
  return element;
}

export function skeleton(rows = 3) {
  const bars = Array.from({ length: rows }, () => h("div"));
  return h("div.skeleton", { role: "status", "aria-label": "Loading" }, bars);
}

export function empty(symbol, title, advice, ...more) {
  return h("div.empty", icon(symbol), h("h2", title), h("p", advice), more);
}

export function failure(error, retry) {
  const again = retry && h("button", { type: "button", onclick: retry }, "Try again");
  return h("div.notice.bad", { role: "alert" }, icon("warning"), h("p", error.message), again);
}

export function warning(...message) {
  return h("div.notice.warn", icon("warning"), h("p", message));
}

export function toast(message) {
  const element = h("div.toast", message);
  fill(document.getElementById("toasts"), element);
  setTimeout(() => element.remove(), 5000);
}
