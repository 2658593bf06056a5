package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/fleet"
)

// conditionPrefix marks the taints that follow a node's conditions and its cordon.
const conditionPrefix = "node.kubernetes.io/"

// tolerance is how a pod stands to one set of taints.
type tolerance struct {
	// lasting and passing are the keys of an untolerated ordinary taint and of
	// an untolerated condition taint.
	lasting, passing string
	// dislikes counts the untolerated PreferNoSchedule taints.
	dislikes int
}

// groupTaints finds the distinct sets of taints. Clusters have few, so a pod's
// tolerations are compared with each set and not with each node.
func (m *Model) groupTaints() {
	known := map[string]int{}
	var key []byte
	for i := range m.nodes {
		n := &m.nodes[i]
		key = key[:0]
		for _, t := range n.Taints {
			key = append(append(key, t.Key...), '=')
			key = append(append(key, t.Value...), ':')
			key = append(append(key, t.Effect...), ',')
		}
		set, ok := known[string(key)]
		if !ok {
			set = len(m.taintSets)
			known[string(key)] = set
			m.taintSets = append(m.taintSets, n.Taints)
		}
		n.taintSet = set
	}
}

// Foresee gives the model's nodes a taint that they are about to get. It must come before any placing.
func (m *Model) Foresee(taint corev1.Taint, gets func(*fleet.Node) bool) {
	clear(m.appetites)
	clear(m.demands)
	with := map[int]int{}
	for i := range m.nodes {
		n := &m.nodes[i]
		if n.HasTaint(taint.Key) || !gets(n.Node) {
			continue
		}
		if _, known := with[n.taintSet]; !known {
			with[n.taintSet] = len(m.taintSets)
			m.taintSets = append(m.taintSets, append(slices.Clip(n.Taints), taint))
		}
		n.taintSet = with[n.taintSet]
	}
}

func (m *Model) tolerancesOf(p *fleet.Pod) []tolerance {
	all := make([]tolerance, len(m.taintSets))
	for i, taints := range m.taintSets {
		for _, t := range taints {
			switch {
			case p.Tolerates(t):
			case t.Effect == corev1.TaintEffectPreferNoSchedule:
				all[i].dislikes++
			case strings.HasPrefix(t.Key, conditionPrefix):
				all[i].passing = t.Key
			default:
				all[i].lasting = t.Key
			}
		}
	}
	return all
}

// unmodelledOperator returns a toleration operator other than Equal and Exists, if the pod has one.
func unmodelledOperator(p *fleet.Pod) corev1.TolerationOperator {
	for _, t := range p.Needs.Tolerations {
		if t.Operator != "" && t.Operator != corev1.TolerationOpEqual && t.Operator != corev1.TolerationOpExists {
			return t.Operator
		}
	}
	return ""
}
