// One rollout: the three answers, its map, its course and its waits.
import { course } from "./course.js";
import { h } from "./dom.js";
import { crowded, map } from "./map.js";
import { clock, lasting, nodeLink, nodeLinks, number, plural, remedy, sign, since } from "./words.js";

const toneSigns = { good: "✓", calm: "‖", warning: "!", bad: "✕" };

const verdict = ({ tone, headline }) => h("span.verdict", { "data-tone": tone }, h("i", { "aria-hidden": "true" }, toneSigns[tone]), headline);

// overview has a row for each rollout, so that the one in trouble need not be looked for.
export function overview(pools) {
  const jump = (p) => () => {
    const section = document.getElementById("pool:" + p.name);
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  };
  return h("section.card.overview", { "aria-label": "All rollouts" }, h("table", null,
    h("thead", null, h("tr", null, ["Rollout", "How it goes", "Current", "End", "Waits for"].map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", null, pools.map((p) => h("tr", { key: p.name },
      h("th", { scope: "row" }, h("button.link", { onclick: jump(p) }, p.name)),
      h("td", null, verdict(p.answers)),
      h("td", null, progress(p)),
      h("td", null, end(p)),
      h("td", null, p.answers.holdup?.chain?.at(-1)?.message ?? p.answers.holdup?.message))))));
}

export function pool(p, chosen) {
  const round = p.round;
  const nodes = h("div.nodes", null, h("h3", null, "Nodes"), map(p.name, `Nodes of ${p.name}`, p.zones, chosen));
  const time = h("div.time", null, h("div", null, course(p), p.forecast?.bottleneck && h("p.soft.small", null, `Pace: ${p.forecast.bottleneck}`)), h("div", null, active(p)));
  return h("section.card.pool", { key: p.name, id: "pool:" + p.name, tabindex: -1, "aria-label": `Rollout ${p.name}`, "data-tone": p.answers.tone },
    h("div.title", null, h("h2", null, p.name), h("span.soft.aim", null, p.aim && `to ${p.aim}`),
      h("span.soft.figures", null, [
        round && round.stage <= p.stages && `stage ${round.stage} of ${p.stages}`,
        p.nodes && `${number(p.nodes.unavailable)} unavailable, limit ${number(p.maxUnavailable ?? 0)}`,
        p.staging && `${number(p.staging)} staging`,
        p.maxSurge && `${number(p.nodes?.surge ?? 0)} new, limit ${number(p.maxSurge)}`,
        p.deadTime && `median dead time ${p.deadTime.median}`,
      ].filter(Boolean).join(" · "))),
    h("div.answers", null,
      h("div.health", null, h("h3", null, "Is it going well?"), h("p.big", { role: "status" }, verdict(p.answers)),
        h("p", null, progress(p), p.nodes && " nodes are current"), remedy(p.answers.advice)),
      h("div.end", null, h("h3", null, "When will it end?"), h("p.big", null, end(p)), endDetails(p)),
      h("div.holdup", null, h("h3", null, "What is it waiting for?"), holdup(p.answers.holdup))),
    tally(p.nodes),
    // A large map needs the whole width, and would push the course out of sight.
    crowded(p.zones) ? h("div.parts.wide", null, time, nodes) : h("div.parts", null, nodes, time),
    groups("Waits and blockers", p.causes), groups("Warnings", p.warnings));
}

const progress = ({ nodes }) => (nodes ? `${number(nodes.current)} of ${number(nodes.total)}` : "");

function end({ phase, answers: { finish, noFinish } }) {
  if (!finish) return noFinish ?? "Ended";
  if (phase === "Complete") return `Ended ${since(finish)} ago`;
  const left = new Date(finish) - Date.now();
  if (left > 0) return `In ${lasting(left)}`;
  return left > -30000 ? "About now" : `Overdue by ${lasting(-left)}`;
}

function endDetails({ answers: { finish }, firstForecast: first, forecast }) {
  if (!finish) return first && h("p", null, `The first forecast said ${clock(first.finish)}`);
  const drift = first && new Date(finish) - new Date(first.finish);
  const slight = first && Math.abs(drift) < Math.max(5000, (new Date(first.finish) - new Date(first.waypoints[0].at)) / 20);
  return [
    h("p", null, `At ${clock(finish)}`, first && (slight ? ", as first forecast" : `, ${lasting(Math.abs(drift))} ${drift > 0 ? "later" : "sooner"} than first forecast`)),
    forecast?.left > 0 && h("p.soft", null, `${plural(forecast.left, "node")} will be left outdated`),
  ];
}

function holdup(wait) {
  if (!wait) return h("p.big", null, "Nothing");
  const root = wait.chain?.at(-1);
  return [
    h("p.cause", null, wait.node && [nodeLink(wait.node), ": "], wait.message),
    root && h("p.root", null, h("span.soft", null, "Behind that: "), root.message),
    remedy(root?.remedy ?? wait.remedy),
  ];
}

// tally is the progress bar, and the key to the map.
function tally(nodes) {
  const parts = ["Current", "Upgrading", "Failed", "Held", "Outdated", "Unknown"].map((state) => [state, nodes?.[state.toLowerCase()]]).filter(([, n]) => n > 0);
  return parts.length > 0 && h("div.tally", null,
    h("div.bar", { "aria-hidden": "true" }, parts.map(([state, n]) => h("i", { key: state, "data-state": state, style: { "flex-grow": n } }))),
    h("ul", null, [...parts, ...(nodes.surge ? [["New", nodes.surge]] : [])].map(([state, n]) => h("li", { key: state }, sign(state), h("b", null, number(n)), state))));
}

function active(p) {
  const nodes = p.busy ?? [], more = p.nodes?.upgrading - nodes.length;
  return nodes.length > 0 && [
    h("h3", null, "Under way"),
    h("ul.active", null, nodes.map((n) => h("li", { key: n.node }, nodeLink(n.node), h("span", null, n.phase), h("span.soft", null, since(n.since)),
      n.wait && h("span.soft.wait", { title: n.wait.message }, n.wait.message)))),
    more > 0 && h("p.soft.small", null, `and ${number(more)} more`),
  ];
}

function groups(title, waits) {
  const seen = new Map();
  const key = (g) => {
    const kind = `${g.reason}/${g.object}`;
    return `${kind}/${seen.set(kind, (seen.get(kind) ?? 0) + 1).get(kind)}`;
  };
  return waits?.length > 0 && h("div.waits", null, h("h3", null, title), h("ul", null, waits.map((g) => h("li", { key: key(g) },
    h("p", null, h("b", null, g.reason), g.count > 0 && h("span.soft", null, plural(g.count, "node"))),
    h("div", null, h("p", null, g.message), remedy(g.remedy)),
    nodeLinks(g.nodes, g.count)))));
}
