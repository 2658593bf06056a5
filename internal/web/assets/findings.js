// What the preflight checks say of the nodes that are still to come.
import { h } from "./dom.js";
import { nodeLinks, number, remedy } from "./words.js";

const tones = { Blocker: "bad", Warning: "warning", Info: "calm" };

export function findings(checks) {
  return h("section.card", { id: "findings", "aria-label": "Findings" },
    h("div.title", null, h("h2", null, "Findings"), h("span.soft", null, checks ? checks.summary : "Checking…")),
    checks?.kinds.map(kind),
    h("p.soft.small", null, "For the nodes still to come, without dry runs, hosts, permissions or the search for removed APIs. For those, run: ", h("code", null, "refit check -f FILE")));
}

function kind({ findings: some, count }) {
  const { id, severity, object } = some[0];
  return h("details.kind", { key: severity + id, open: severity === "Blocker" },
    h("summary", null, h("span.tag", { "data-tone": tones[severity] }, severity), " ", h("b", null, id), " ", h("span.soft", null, object, count > 1 && ` and ${number(count - 1)} more`)),
    h("ul", null, some.map((f) => h("li", null,
      h("p", null, count > 1 && h("b", null, f.object + ": "), f.message),
      remedy(f.fix),
      f.patch && h("pre", null, f.patch),
      f.wholePool ? h("p.soft", null, `It concerns all of ${f.rollouts?.join(", ")}.`) : nodeLinks(f.nodes, f.nodeCount))),
    count > some.length && h("li.soft", null, `${number(count - some.length)} more, which refit check -o json lists`)));
}
