package placement

import (
	"fmt"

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

func (t *nodeTest) learn(n *node) bool {
	if t.answers[n.index] == unasked {
		t.answers[n.index] = no
		if t.ask(n.Node) {
			t.answers[n.index] = yes
		}
	}
	return t.answers[n.index] == yes
}

// sharedTest returns the test that key describes, and builds it on first use.
func (m *Model) sharedTest(key string, build func() func(*fleet.Node) bool) *nodeTest {
	t := m.nodeTests[key]
	if t == nil {
		t = &nodeTest{ask: build(), answers: make([]answer, len(m.nodes))}
		m.nodeTests[key] = t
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
	return m.sharedTest(fmt.Sprintf("pod %q %s", p.Needs.NodeSelector, required), func() func(*fleet.Node) bool {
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
