// The nodes that a round has upgraded over time, against its first forecast and its present one.
import { h } from "./dom.js";
import { clock, number } from "./words.js";

const minute = 60000, hour = 60 * minute, day = 24 * hour;
const tickSteps = [5000, 15000, 30000, minute, 2 * minute, 5 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 6 * hour, 12 * hour, day, 2 * day, 7 * day, 30 * day, 365 * day];

export function course({ course: c, phase, answers: { finish } }) {
  if (!c) return null;
  const points = (list) => list.map(({ at, nodes }) => [+new Date(at), nodes]);
  const [actual, expected, failures] = [c.actual, c.expected, c.failures].map(points);
  const [[start], [lastAt, done]] = [actual[0], actual.at(-1)];
  const over = phase === "Complete", now = Math.max(over ? +new Date(finish ?? lastAt) : Date.now(), lastAt);
  const ahead = !over && finish && new Date(finish) > now ? [[now, done], [+new Date(finish), c.goal]] : [];
  const [firstEnd = 0, firstGoal = 0] = expected.at(-1) ?? [];
  const span = Math.max(now, firstEnd, ahead[1]?.[0] ?? 0, start + 10000) - start, top = Math.max(c.goal, firstGoal, done, 1);
  // Both are percentages, so that the chart fills any width.
  const x = (t) => +((100 * (t - start)) / span).toFixed(2), y = (n) => +(100 - (100 * n) / top).toFixed(2);
  const line = (list) => "M" + list.map(([t, n]) => `${x(t)} ${y(n)}`).join("L");
  const steps = "M0 100" + [...actual, [now, done]].map(([t, n]) => `H${x(t)}V${y(n)}`).join("");
  const due = expected.length > 0 && expectedBy(expected, now);
  const words = `${number(done)} upgraded in this round` + (due === false || over ? "" : `; the first forecast had ${number(due)} by now`);
  return [
    h("h3", null, "Actual against forecast"),
    h("div.chart", null, h("svg", { role: "img", "aria-label": words },
      [...new Set([0, Math.round(top / 2), top])].map((n) => [
        h("line.grid", { x1: 0, x2: "100%", y1: y(n) + "%", y2: y(n) + "%" }), h("text.level", { x: -6, y: y(n) + "%", dy: 4 }, number(n))]),
      ticks(start, span).map(([t, text]) => h("text.tick", { x: x(t) + "%", y: "100%", dy: 16 }, text)),
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        h("path.area", { d: steps + "V100Z" }),
        expected.length > 0 && h("path.expected", { d: line(expected) }),
        ahead.length > 0 && h("path.ahead", { d: line(ahead) }),
        h("path.actual", { d: steps })),
      h("circle.now", { cx: x(now) + "%", cy: y(done) + "%", r: 4 }),
      failures.map(([t, n]) => h("text.failure", { x: x(t) + "%", y: y(n) + "%", dy: -4 }, "✕")))),
    h("ul.key", null, h("li.actual", null, "Actual"), expected.length > 0 && h("li.expected", null, "First forecast"),
      ahead.length > 0 && h("li.ahead", null, "Forecast now"), failures.length > 0 && h("li.failure", null, "Failure")),
    h("p.soft.small", { "aria-hidden": "true" }, words),
  ];
}

function expectedBy(expected, t) {
  const i = expected.findIndex(([at]) => at > t);
  if (i <= 0) return expected.at(i)[1];
  const [[t0, n0], [t1, n1]] = [expected[i - 1], expected[i]];
  return Math.floor(n0 + ((n1 - n0) * (t - t0)) / (t1 - t0));
}

// ticks are a few round times of the reader's zone.
function ticks(start, span) {
  const step = tickSteps.find((step) => span / step <= 4) ?? span, offset = new Date(start).getTimezoneOffset() * minute, all = [];
  for (let t = Math.ceil((start - offset) / step) * step + offset; t <= start + span; t += step) all.push([t, clock(t, step < minute)]);
  return all;
}
