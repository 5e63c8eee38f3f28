// Draws the curve of strength that the server computed: solid until now, and dashed from then on.

import { h, svg } from "../lib/dom.js";
import { day, moment, percent } from "../lib/format.js";

const WEEK_MS = 7 * 24 * 3600_000;

export function strengthChart(curve, strength) {
  const [first, last] = [curve[0], curve.at(-1)];
  const start = +new Date(first.at);
  const span = new Date(last.at) - start || 1;
  const along = (time) => (new Date(time) - start) / span;
  const now = [Math.min(Math.max(along(Date.now()), 0), 1), strength];
  const points = curve.map((point) => [along(point.at), point.strength]);
  const past = line([...points.filter(([x]) => x <= now[0]), now]);
  const ahead = line([now, ...points.filter(([x]) => x > now[0])]);

  const when = span < WEEK_MS ? moment : day;
  const told = `From ${percent(first.strength)} on ${when(first.at)} to ${percent(last.strength)} on ${when(last.at)}`;
  const drawing = svg(
    "svg",
    { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "rules", d: "M0 0H1M0 .5H1M0 1H1" }),
    svg("path", { class: "area", d: `${past}V1H0z` }),
    svg("path", { d: past }),
    svg("path", { class: "ahead", d: ahead }),
  );
  return h(
    "div.chart",
    { role: "img", "aria-label": told },
    h(
      "div.levels",
      [1, 0.5, 0].map((level) => h("span", percent(level))),
    ),
    h("div.plot", drawing, h("i.now", { "--x": now[0], "--y": strength, title: "Now" })),
    h("div.span", h("span", when(first.at)), h("span", when(last.at))),
  );
}

const line = (points) => `M${points.map(([x, y]) => `${x} ${1 - y}`).join("L")}`;
