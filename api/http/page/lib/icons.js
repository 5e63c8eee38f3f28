// Line icons, each one path on a grid of 24.

import { svg } from "./dom.js";

const PATHS = {
  add: "M12 5v14M5 12h14",
  array: "M4 4h16v7H4zM4 13h16v7H4zM7.5 7.5h.01M7.5 16.5h.01",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M7 10l5 5 5-5",
  context: "M8 4H5v16h3M16 4h3v16h-3M9 9.5h6M9 14.5h4",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  filter: "M4 7h16M7 12h10M10 17h4",
  forget: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13M10.5 11v5M13.5 11v5",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  namespace: "M3 5h6l2 3h10v11H3z",
  reinforce: "M6 12l6-6 6 6M6 18l6-6 6 6",
  search: "M4 11a7 7 0 1 0 14 0 7 7 0 1 0-14 0M16 16l4.5 4.5",
  session: "M4 5h16v11h-9l-4 4v-4H4z",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  timeline: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 7v5l3.5 2",
  warning: "M12 4l9.5 16h-19zM12 10.5v4M12 17.3h.01",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
