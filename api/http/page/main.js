// Signs in, and shows the view that the address names.

import { here, link } from "./lib/address.js";
import { call } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { save, saved } from "./lib/saved.js";
import { applyTheme, shell } from "./parts/shell.js";
import { failure } from "./parts/states.js";
import { arrayView } from "./views/array.js";
import { contextView } from "./views/context.js";
import { memoryView } from "./views/memory.js";
import { namespaceView } from "./views/namespace.js";
import { searchView } from "./views/search.js";
import { signInView } from "./views/sign-in.js";
import { timelineView } from "./views/timeline.js";

const VIEWS = new Map([
  ["search", searchView],
  ["timeline", timelineView],
  ["context", contextView],
  ["memory", memoryView],
  ["namespace", namespaceView],
  ["array", arrayView],
]);

const app = document.getElementById("app");
let caller = null; // what the token may do
let visit = new AbortController(); // ends the requests of a view when it is left
let lastView = null;

async function show() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  takeTokenFromAddress();
  if (!saved("token")) return signIn();
  try {
    caller ??= await call("whoami", {}, { signal });
  } catch (error) {
    if (!signal.aborted) fill(app, h("main.entrance", failure(error, show)));
    return;
  }
  const { view: named, parameters } = here();
  const view = VIEWS.has(named) ? named : "search";
  const namespace = (parameters.namespace ||= usualNamespace());
  history.replaceState(null, "", link(view, parameters));
  save("namespace", namespace);

  // `read` is for calls that belong to this visit, and `write` for those that must finish.
  const read = (name, body) => call(name, body, { signal });
  const write = (name, body, key) => call(name, { namespace, ...body }, { key });
  const page = { view, namespace, parameters, caller, signal, read, write };
  display(view, shell(page, VIEWS.get(view)(page), signOut));
}

/** Within a view, the focus stays on the control that had it. A new view starts at its top. */
function display(view, content) {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const focused = view === lastView && document.activeElement.id;
  fill(app, content);
  const title = app.querySelector("h1");
  document.title = `${title.textContent} · Longhold`;
  if (view !== lastView) scrollTo(0, 0);
  const target = (focused && document.getElementById(focused)) || app.querySelector("[autofocus]") || title;
  target.focus({ preventScroll: true });
  if (target.id === "q") target.setSelectionRange(target.value.length, target.value.length);
  lastView = view;
}

/** The link that `longhold serve` prints has one. It must not stay in the address bar. */
function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", "#");
  save("token", token);
  caller = null;
}

function usualNamespace() {
  const last = saved("namespace") ?? "default";
  return caller.namespaces === null || caller.namespaces.includes(last) ? last : caller.namespaces[0];
}

function signIn(reason) {
  visit.abort();
  save("token", null);
  caller = null;
  display("sign-in", signInView(reason));
}

function signOut() {
  save("namespace", null);
  history.replaceState(null, "", "#");
  signIn();
}

addEventListener("hashchange", show);
addEventListener("tokenrefused", () => signIn("That token is unknown, expired or revoked."));
addEventListener("storage", ({ key }) => key === "longhold.token" && location.reload()); // by another tab
addEventListener("keydown", (event) => {
  if (event.key !== "/" || !caller || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  const question = document.getElementById("q");
  if (question) question.select();
  else location.hash = link("search", { namespace: here().parameters.namespace });
});
applyTheme();
show();
