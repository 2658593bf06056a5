package scaffold

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// fillIn marks what the nodes do not tell.
const fillIn = "FILL-IN"

const preface = `# Written by refit init: one rollout for each pool, all paused. Delete those
# that you do not want. Edit the targets and what the comments point out, then:
#
#   refit check -f FILE    # what stands in the way
#   refit plan -f FILE     # what would happen, and how long it would take
#   refit apply -f FILE    # do it, once paused is false
`

// Write returns one commented NodeRollout for each pool, as YAML documents.
func Write(pools []Pool) string {
	if len(pools) == 0 {
		return ""
	}
	var w page
	w.WriteString(preface)
	for _, p := range pools {
		w.line(0, "---")
		w.findings(p)
		w.rollout(p)
	}
	return w.String()
}

func (w *page) findings(p Pool) {
	w.commentf(0, "%s: %s.", count(len(p.Nodes)), fleet.Sample(p.Nodes, 3))
	w.commentf(0, "Recognised by %s.", p.Basis)
	if len(p.OSImages) == 0 {
		w.commentf(0, "OS: %s.", p.OS)
	} else {
		images := make([]string, len(p.OSImages))
		for i, image := range p.OSImages {
			images[i] = strconv.Quote(fleet.Text(image, 80))
		}
		w.commentf(0, "OS: %s, from %s.", p.OS, fleet.Sample(images, 3))
	}
	if p.Platform != "" {
		w.commentf(0, "Platform: %s.", p.Platform)
	}
	for _, warning := range p.Warnings {
		w.line(0, "#")
		w.comment(0, "Warning: "+warning)
	}
}

func (w *page) rollout(p Pool) {
	w.line(0, "apiVersion: refit.dev/v1alpha1")
	w.line(0, "kind: NodeRollout")
	w.line(0, "metadata:")
	w.field(1, "name", p.Name)
	w.line(0, "spec:")
	w.comment(1, "No node starts until you set this to false.")
	w.line(1, "paused: true")
	w.blank()
	w.selector(p.Selector)
	if p.After != "" {
		w.comment(1, "The control plane goes first, so its rollout must be applied too.")
		w.line(1, "after: "+list(p.After))
	}
	w.blank()
	w.target(p)
	w.blank()
	if p.Provider == "" {
		w.inPlace(p)
	} else {
		w.replace(p)
	}
	w.blank()
	w.comment(1, "To try one node and watch it before the rest, or to start nodes only at night:")
	w.line(1, "# stages: [{upTo: 1, soak: 10m}]")
	w.line(1, `# windows: [{days: [Mon, Tue, Wed, Thu], start: "21:00", end: "05:00", timeZone: UTC}]`)
}

func (w *page) selector(s metav1.LabelSelector) {
	if len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
		w.comment(1, "Every node, those of future pools too.")
		w.line(1, "nodeSelector: {}")
		return
	}
	w.line(1, "nodeSelector:")
	if len(s.MatchLabels) > 0 {
		w.line(2, "matchLabels:")
	}
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		w.field(3, key, s.MatchLabels[key])
	}
	if len(s.MatchExpressions) > 0 {
		w.line(2, "matchExpressions:")
	}
	for _, r := range s.MatchExpressions {
		values := ""
		if len(r.Values) > 0 {
			values = ", values: " + list(r.Values...)
		}
		w.line(3, fmt.Sprintf("- {key: %s, operator: %s%s}", scalar(r.Key), scalar(string(r.Operator)), values))
	}
}

func (w *page) target(p Pool) {
	w.line(1, "target:")
	if p.Provider != "" && api.Provider(p.Provider) != api.ProviderCommand {
		w.comment(2, "A node is outdated when it differs from the provider's template, as some may already. To upgrade, change the template.")
		w.line(2, "detect: [ProviderDrift]")
		return
	}
	if p.OSVersion != "" {
		w.comment(2, "The newest version of the OS that the pool runs. Change it to the version that you want.")
		w.field(2, "version", p.OSVersion)
		return
	}
	switch {
	case p.KubeletVersion == "":
		w.comment(2, fillIn+": no node reports a version that Refit can read.")
	case p.Behind > 0:
		w.commentf(2, "The newest that the pool runs, which outdates %s already. Change it to the version that you want.", count(p.Behind))
	default:
		w.comment(2, "What the pool runs now. Change it to the version that you want.")
	}
	w.field(2, "kubeletVersion", cmp.Or(p.KubeletVersion, "v0.0.0"))
	// These recipes take the target for the kubelet's version.
	if p.Recipe == "" && len(p.OSImages) > 0 {
		w.comment(2, "To upgrade the OS, give this instead:")
		w.line(2, "# osImage: "+scalar(p.OSImages[0]))
	}
}

func (w *page) inPlace(p Pool) {
	if p.ControlPlane {
		w.comment(1, "One at a time, to keep the quorum of etcd.")
	} else {
		w.comment(1, "How many nodes may be out of service at once: a number or a percentage.")
	}
	w.line(1, "maxUnavailable: 1")
	w.blank()
	w.line(1, "inPlace:")
	w.comment(2, "SSH logs in to each node's address as your ssh would, and needs its host key known and sudo without a password. "+
		"With Refit's agent on the nodes, say Agent instead.")
	w.line(2, "transport: SSH")
	if p.Recipe != "" {
		w.comment(2, assumptions[p.Recipe])
		// A command gets a line of its own, so that it can be copied.
		w.commentf(2, "For its settings and scripts, run: refit recipes %s", p.Recipe)
		w.field(2, "recipe", string(p.Recipe))
		return
	}
	w.comment(2, fillIn+": no recipe is known to fit these nodes. Name one in place of the steps, or write those. "+
		"They run on the node as root, with REFIT_VERSION set. Write apply first: while stage fails, no node is drained.")
	w.comment(2, "To list the recipes, run: refit recipes")
	w.line(2, "steps:")
	w.comment(3, "Runs ahead of the node's turn, while it still serves.")
	w.script("stage", blankStage)
	w.comment(3, "Runs once the node is drained.")
	w.script("apply", blankApply)
}

func count(nodes int) string {
	if nodes == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", nodes)
}
