// The panel of one node: why it waits, and its history.
import { h } from "./dom.js";
import { clock, facts, lasting, nodeLink, plural, remedy, sign, stateWords } from "./words.js";

const tones = { Succeeded: "good", Failed: "bad", Skipped: "warning" };

// told is undefined until the server has answered, and null if it knows no such node.
export function story(name, told, close) {
  return h("div", { key: name },
    h("div.title", null, h("h2", null, name), h("button.close", { onclick: close, "aria-keyshortcuts": "Escape" }, "Close")),
    told === undefined && h("p.soft", null, "Reading…"),
    told === null && h("p", null, "The cluster has no node of this name, and no record of one."),
    told && [
      told.gone ? h("p", null, "This node no longer exists.") : [
        h("p", null, [told.ready ? "Ready" : "Not Ready", told.cordoned && "cordoned", plural(told.pods, "pod"), told.zone && `zone ${told.zone}`].filter(Boolean).join(" · ")),
        h("p.soft.small", null, Object.values(told.reports).join(" · ")),
        told.rollouts.length === 0 && h("p", null, "No rollout selects it."),
      ],
      told.rollouts.map((s) => standing(s, told.cells[s.name] ?? { state: s.state || "Unknown" }, told.engine)),
      h("h3", null, "History"),
      told.attempts.length === 0 && h("p.soft", null, "Refit has no record of an attempt on it."),
      told.attempts.map(attempt),
      told.earlier > 0 && h("p.soft", null, `And ${plural(told.earlier, "earlier attempt")}.`),
    ]);
}

function standing(s, cell, engine) {
  const next = !s.wait && !s.unattended && ["Outdated", "Unknown"].includes(cell.state);
  return h("section.why", { key: s.name },
    h("h3", null, `In ${s.name}`),
    h("p.state", null, sign(cell.state), h("b", null, stateWords(cell))),
    h("p.soft.small", null, `Target: ${s.aim}`),
    s.wait && h("ol.chain", null,
      h("li", null, h("p", null, h("b", null, s.wait.reason + ": "), s.wait.message), remedy(s.wait.remedy)),
      s.chain?.map((link) => h("li", null, h("p", null, linked(link)), remedy(link.remedy)))),
    next && h("p", null, "Nothing stands in its way: it is next."),
    !engine && cell.state !== "Current" && h("p", null, "No engine is running, so nothing moves."),
    s.unattended && cell.state !== "Current" && h("p", null, s.unattended),
    s.command && [h("p.soft.small", null, "To see more, run:"), h("pre.command", null, s.command)]);
}

// linked lets the reader follow a chain to another node.
function linked({ object, message }) {
  if (!object.startsWith("node ") || !message.startsWith(object)) return message;
  return ["node ", nodeLink(object.slice("node ".length)), message.slice(object.length)];
}

function attempt(a) {
  const total = a.spans.reduce((sum, span) => sum + span.seconds, 0), step = a.lastStep;
  const from = facts(Object.fromEntries(Object.entries(a.from ?? {}).filter(([name]) => name in a.target)));
  return h("section.attempt", { key: a.name },
    h("p.head", null, h("b", null, `${a.rollback ? "Rollback" : "Attempt"} ${a.attempt}`), h("span.tag", { "data-tone": tones[a.phase] ?? "calm" }, a.phase),
      h("span.soft", null, a.start && `began ${clock(a.start)}`)),
    h("p.soft.small", null, `${a.rollout}: `, from && `from ${from} `, `to ${facts(a.target) || "a new machine"}`),
    a.seconds > 0 && h("p.soft.small", null, [`${lasting(1000 * a.seconds)} under way`, a.podMoves && plural(a.podMoves, "pod move"), a.deadTimeSeconds && `dead time ${lasting(1000 * a.deadTimeSeconds)}`].filter(Boolean).join(" · ")),
    h("ul.spans", null, a.spans.map((span, i) => {
      const before = a.spans.slice(0, i).reduce((sum, earlier) => sum + earlier.seconds, 0), share = (seconds) => (100 * seconds) / (total || 1) + "%";
      return h("li", null, h("span", null, span.phase), h("span.track", null, h("i", { "data-phase": span.phase, style: { left: share(before), width: share(span.seconds) } })),
        h("span.soft", null, span.seconds < 0.5 ? "< 1 s" : lasting(1000 * span.seconds)));
    })),
    a.cause && a.end && h("p", null, h("b", null, a.cause.reason + ": "), a.cause.message),
    step && h("p.soft.small", null, `Its last step, ${step.step}, `, step.end === "Exited" ? `exited ${step.exitCode ?? 0}` : `ended as ${step.end}`, step.output ? ". The end of its output:" : " and printed nothing."),
    step?.output && h("pre.output", { tabindex: 0, role: "group", "aria-label": `Output of the ${step.step} step` }, step.output));
}
