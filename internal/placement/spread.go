package placement

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/fleet"
)

// spreadRule is a topology spread constraint that says DoNotSchedule, with its defaults resolved.
type spreadRule struct {
	*topology
	selector                    *metav1.LabelSelector
	maxSkew, minDomains         int32
	honorsSelector, honorsTaint bool
}

// spread is the state of one rule: the pods in each domain, and how many a
// domain may have and still take one more.
type spread struct {
	*topology
	count []int32
	limit int32
}

func (m *Model) spreadRulesOf(p *fleet.Pod) []spreadRule {
	var rules []spreadRule
	for _, c := range p.Needs.Spread {
		if c.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		rule := spreadRule{
			topology:       m.topologyOf(c.TopologyKey),
			selector:       withLabelKeys(c.LabelSelector, c.MatchLabelKeys, p.Labels),
			maxSkew:        c.MaxSkew,
			honorsSelector: c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor,
			honorsTaint:    c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
		}
		if c.MinDomains != nil {
			rule.minDomains = *c.MinDomains
		}
		rules = append(rules, rule)
	}
	return rules
}

// withLabelKeys narrows a selector to the pods that share these labels. From
// 1.34 the API server does so too, but not for pods that were created before.
func withLabelKeys(s *metav1.LabelSelector, keys []string, labels map[string]string) *metav1.LabelSelector {
	if s == nil || len(keys) == 0 {
		return s
	}
	s = s.DeepCopy()
	for _, key := range keys {
		if value, ok := labels[key]; ok {
			s.MatchExpressions = append(s.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
		}
	}
	return s
}

func (s *search) spreadOf(rule *spreadRule) spread {
	state := spread{topology: rule.topology, count: s.countPeers(rule)}
	seen := rule.newArea()
	fewest, domains := int32(math.MaxInt32), int32(0)
	for i := 0; i < len(s.model.nodes) && fewest > 0 && int(domains) < rule.size; i++ {
		if n := &s.model.nodes[i]; !seen.contains(n) && s.includes(rule, n) {
			seen.add(n)
			fewest = min(fewest, state.count[rule.domain[i]])
			domains++
		}
	}
	if domains == 0 || domains < rule.minDomains {
		fewest = 0
	}
	// No domain holds half of an int32, so a larger skew means the same and cannot overflow.
	state.limit = fewest + min(rule.maxSkew, math.MaxInt32/2)
	if selects(rule.selector, s.pod.Labels) {
		state.limit--
	}
	return state
}

// countPeers counts the selected pods by domain. To the scheduler, an empty
// selector selects none of them.
func (s *search) countPeers(rule *spreadRule) []int32 {
	count := make([]int32, rule.size)
	if rule.selector == nil || len(rule.selector.MatchLabels)+len(rule.selector.MatchExpressions) == 0 {
		return count
	}
	for _, at := range s.model.selected(s.pod.Namespace, rule.selector) {
		// Peers that wait for the drained node are not back until it is, so they
		// cannot even out the spread for a pod that looks for another node.
		if s.sees(at) && at.presence != leaving && at != (spot{s.drained, waiting}) && s.includes(rule, at.node) {
			count[rule.domain[at.node.index]]++
		}
	}
	return count
}

// includes reports whether a node and its pods count for a rule. A cordoned
// node does, unless the rule honours taints: a cordon brings a taint with it.
func (s *search) includes(rule *spreadRule, n *node) bool {
	if s.deleted(n) || s.missingSpreadKey(n) != "" || (rule.honorsSelector && !s.selector.admits(n)) {
		return false
	}
	if !rule.honorsTaint {
		return true
	}
	t := &s.tolerances[n.taintSet]
	if s.horizon == eventually && n != s.drained {
		return t.lasting == ""
	}
	return t.lasting == "" && t.passing == "" && (s.toleratesCordon || (!n.cordoned && !n.closed))
}

// missingSpreadKey returns a topology key of the pod's rules that the node lacks, if any.
func (d *demand) missingSpreadKey(n *node) string {
	for i := range d.spreadRules {
		if rule := &d.spreadRules[i]; !rule.covers(n) {
			return rule.key
		}
	}
	return ""
}

// admits is for nodes that have the key.
func (s *spread) admits(n *node) bool { return s.count[s.domain[n.index]] <= s.limit }
