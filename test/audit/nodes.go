package audit

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/test/sandbox"
)

// Outage tells the judge that a machine has gone away or come back. Simulated
// machines do so by themselves; this is for real ones.
func (j *Judge) Outage(outage sandbox.Outage) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.outages[outage.Node] = outage
	for _, node := range j.nodes.objects {
		if node.Name == outage.Node {
			j.record(j.stateOf(node, time.Now()))
		}
	}
}

func (j *Judge) nodesChanged(changes []change[*corev1.Node]) {
	now := time.Now()
	for _, c := range changes {
		if c.after == nil {
			j.record(NodeChange{Node: c.before.Name, Time: now, Labels: c.before.Labels, Deleted: true})
		} else {
			j.record(j.stateOf(c.after, now))
		}
	}
}

func (j *Judge) stateOf(node *corev1.Node, now time.Time) NodeChange {
	outage := j.outages[node.Name]
	return NodeChange{
		Node:     node.Name,
		Time:     now,
		Labels:   node.Labels,
		Cordoned: node.Spec.Unschedulable,
		NotReady: !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}),
		// An outage counts once the watch has got to where it began. Otherwise
		// it could overlap with the cordon of a node that was back by then.
		Away: outage.Away && atLeast(node.ResourceVersion, outage.ResourceVersion),
	}
}

func (j *Judge) record(next NodeChange) {
	last, known := j.states[next.Node]
	if known && last.Cordoned == next.Cordoned && last.NotReady == next.NotReady && last.Away == next.Away &&
		last.Deleted == next.Deleted && maps.Equal(last.Labels, next.Labels) {
		return
	}
	j.states[next.Node] = next
	j.report.Nodes = append(j.report.Nodes, next)
}
