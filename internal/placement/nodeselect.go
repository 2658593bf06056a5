package placement

import (
	"encoding/binary"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"refit.dev/refit/internal/fleet"
)

// nodeTest is a question about a node's name and labels. It remembers its
// answers, and pods that ask the same share it. Nil admits every node.
type nodeTest struct {
	ask     func(*fleet.Node) bool
	answers []answer
	// number counts the model's tests from 1.
	number uint64
}

type answer uint8

const (
	unasked answer = iota
	yes
	no
)

func (t *nodeTest) admits(n *node) bool {
	return t == nil || t.answers[n.index] == yes || t.learn(n)
}

func (t *nodeTest) id() uint64 {
	if t == nil {
		return 0
	}
	return t.number
}

func (t *nodeTest) learn(n *node) bool {
	if t.answers[n.index] == unasked {
		t.answers[n.index] = no
		if t.ask(n.Node) {
			t.answers[n.index] = yes
		}
	}
	return t.answers[n.index] == yes
}

// description is a series of lists of words. Different series give different bytes.
type description []byte

func (d description) with(words ...string) description {
	d = binary.AppendUvarint(d, uint64(len(words)))
	for _, word := range words {
		d = append(binary.AppendUvarint(d, uint64(len(word))), word...)
	}
	return d
}

func (d description) withSelector(s *corev1.NodeSelector) description {
	if s == nil {
		return d.with("any")
	}
	for _, term := range s.NodeSelectorTerms {
		d = d.with("term")
		for _, r := range term.MatchExpressions {
			d = d.with("label", r.Key, string(r.Operator)).with(r.Values...)
		}
		for _, r := range term.MatchFields {
			d = d.with("field", r.Key, string(r.Operator)).with(r.Values...)
		}
	}
	return d.with()
}

// sharedTest returns the test that key describes, and builds it on first use.
func (m *Model) sharedTest(key description, build func() func(*fleet.Node) bool) *nodeTest {
	t := m.nodeTests[string(key)]
	if t == nil {
		t = &nodeTest{ask: build(), answers: make([]answer, len(m.nodes)), number: uint64(len(m.nodeTests) + 1)}
		m.nodeTests[string(key)] = t
	}
	return t
}

// selectorOf tests a pod's nodeSelector and required node affinity.
func (m *Model) selectorOf(p *fleet.Pod) *nodeTest {
	var required *corev1.NodeSelector
	if a := p.Needs.Affinity; a != nil && a.NodeAffinity != nil {
		required = a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if required == nil && len(p.Needs.NodeSelector) == 0 {
		return nil
	}
	key, labels := make(description, 0, 256).with("pod").withSelector(required), make([]string, 0, 8)
	labels = slices.AppendSeq(labels, maps.Keys(p.Needs.NodeSelector))
	slices.Sort(labels)
	for _, label := range labels {
		key = key.with(label, p.Needs.NodeSelector[label])
	}
	return m.sharedTest(key, func() func(*fleet.Node) bool {
		selector := nodeaffinity.NewRequiredNodeAffinity(p.Needs.NodeSelector, p.Needs.Affinity)
		var probe corev1.Node
		return func(n *fleet.Node) bool {
			probe.ObjectMeta = metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}
			// A term that cannot be parsed matches no node, as in the scheduler.
			ok, err := selector.Match(&probe)
			return ok && err == nil
		}
	})
}
