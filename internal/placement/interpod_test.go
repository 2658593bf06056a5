package placement_test

import (
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAntiAffinity(t *testing.T) {
	const blocked = "Bound: 1 breaks pod anti-affinity"
	two, three := nodes("a1", "b1"), nodes("a1", "b1", "c1")
	shy := apart(term("q", host))
	run(t, []scenario{
		is("its own term", blocked, two, pod("p", "a1", shy), pod("q", "b1")),
		is("another pod's term", blocked, two, pod("q", "a1"), pod("p", "b1", shy)),
		is("a term about others", "b1", two, pod("p", "a1", shy), pod("r", "b1", shy)),
		is("a whole zone", "Bound: 2 break pod anti-affinity", two, node("b2"), pod("p", "a1", apart(term("q", zone))), pod("q", "b1")),
		is("a node outside every zone", "b2", two, node("b2", zoneless), pod("p", "a1", apart(term("q", zone))), pod("q", "b1")),
		is("not against its predecessor", "a2", nodes("a1", "a2", "b1"), replicas("p", "a1,b1", apart(term("p", zone)))),
		is("against a successor", "b1 | c1", three, pod("p", "a1", shy), pod("q", "a1"), pod("r", "c1", cpu(3000))),
		is("a finished pod", "b1", two, pod("p", "a1", shy), pod("q", "b1", finished)),
		is("a terminating pod, for now", "NoRoom: 1 breaks pod anti-affinity", two, pod("p", "a1", shy), pod("q", "b1", terminating)),
	})
}

// Each term is tried in both directions, since they use different indexes.
func TestTermTargets(t *testing.T) {
	expression := func(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	type podTerm = corev1.PodAffinityTerm
	q, team := expression("app", "In", "x", "q"), expression("team", "Exists")
	var scenarios []scenario
	for _, c := range []struct {
		name, namespace string
		term            podTerm
		hits            bool
	}{
		{"In", "default", podTerm{LabelSelector: q}, true},
		{"NotIn", "default", podTerm{LabelSelector: expression("app", "NotIn", "q")}, false},
		{"NotIn without the label", "default", podTerm{LabelSelector: expression("tier", "NotIn", "q")}, true},
		{"Exists", "default", podTerm{LabelSelector: expression("tier", "Exists")}, false},
		{"DoesNotExist", "default", podTerm{LabelSelector: expression("tier", "DoesNotExist")}, true},
		{"all labels", "default", podTerm{LabelSelector: &metav1.LabelSelector{MatchLabels: set{"app": "q", "tier": ""}}}, false},
		{"an empty selector", "default", podTerm{LabelSelector: &metav1.LabelSelector{}}, true},
		{"no selector", "default", podTerm{}, false},
		{"another namespace", "other", podTerm{LabelSelector: q}, false},
		{"a listed namespace", "other", podTerm{LabelSelector: q, Namespaces: []string{"other"}}, true},
		{"one of several", "other", podTerm{LabelSelector: q, Namespaces: []string{"third", "other"}}, true},
		{"a list replaces its own", "default", podTerm{LabelSelector: q, Namespaces: []string{"other"}}, false},
		{"a selected namespace", "other", podTerm{LabelSelector: q, NamespaceSelector: team}, true},
		{"a selector replaces its own", "default", podTerm{LabelSelector: q, NamespaceSelector: team}, false},
		{"list and selector add up", "default", podTerm{LabelSelector: q, NamespaceSelector: team, Namespaces: []string{"default"}}, true},
		{"every namespace", "third", podTerm{LabelSelector: q, NamespaceSelector: &metav1.LabelSelector{}}, true},
	} {
		c.term.TopologyKey = host
		want := "b1"
		if c.hits {
			want = "Bound: 1 breaks pod anti-affinity"
		}
		two, other := nodes("a1", "b1"), namespace("other", set{"team": "t"})
		scenarios = append(scenarios,
			is(c.name, want, two, other, pod("p", "a1", apart(c.term)), pod("q", "b1", in(c.namespace))),
			is(c.name+", reversed", want, two, other, pod("p", "b1", apart(c.term)), pod("q", "a1", in(c.namespace))))
	}
	run(t, scenarios)
}

func TestAffinity(t *testing.T) {
	three, follower := nodes("a1", "b1", "c1"), near(term("q", host))
	const lost = "NoRoom: 2 fail its pod affinity; its own node fails its pod affinity"
	run(t, []scenario{
		is("the target's node", "c1", three, pod("p", "a1", follower), pod("q", "c1")),
		is("the target's zone", "c2", three, node("c2"), pod("p", "a1", near(term("q", zone))), pod("q", "c1")),
		is("no target", lost, three, pod("p", "a1", follower)),
		is("a terminating target", lost, three, pod("p", "a1", follower), pod("q", "c1", terminating)),
		is("one pod must meet all terms", lost, three, pod("p", "a1", near(term("q", host), term("r", host))), pod("q", "c1"), pod("r", "c1")),
		is("the first of a series, and the next", "b1 | b1", three, replicas("q", "a1,a1", follower)),
		is("the first needs the label too", "c1", nodes("a1", "c1"), node("b1", zoneless), pod("q", "a1", near(term("q", zone)))),
		is("a series that has begun", "c1", three, replicas("q", "a1,c1", follower)),
		is("it follows a target that moves", "c1 | c1", three, pod("p", "a1", follower), pod("q", "a1"), pod("r", "b1")),
		is("it is bound with its target", "Bound: 2 fail its pod affinity | Bound: 2 fail its node selector or affinity",
			three, pod("p", "a1", follower, cpu(200)), pod("q", "a1", selecting(host, "a1"))),
		is("it is not bound with a target that lacks room", lost+" | NoRoom: 2 lack cpu", three, pod("p", "a1", follower), pod("q", "a1", cpu(5000))),
	})
}

func TestSpread(t *testing.T) {
	const skewed = "Bound: 2 break its spread over " + zone
	three, even := nodes("a1", "b1", "c1"), spreadOver(zone)
	with := func(change func(*constraint)) podOption { return spreadOver(zone, change) }
	honorTaints := with(func(c *constraint) { c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) })
	notC := requiring(nodeTerm(zone, "NotIn", "c"))
	busy := pod("r", "c1", cpu(3000))
	run(t, []scenario{
		is("the emptiest zone", "c1", three, busy, replicas("p", "a1,b1", even)),
		is("the drained node is still a domain", skewed, three, replicas("p", "a1,b1,c1", even)),
		is("another node in its zone", "a2", three, node("a2"), replicas("p", "a1,b1,c1", even)),
		is("a larger skew", "b1", three, replicas("p", "a1,b1,c1", with(func(c *constraint) { c.MaxSkew = 2 }))),
		is("the largest skew", "b1", three, replicas("p", "a1,b1,c1", with(func(c *constraint) { c.MaxSkew = math.MaxInt32 }))),
		is("ScheduleAnyway", "b1", three, replicas("p", "a1,b1,c1", with(func(c *constraint) { c.WhenUnsatisfiable = corev1.ScheduleAnyway }))),
		is("successors count", "b1 | c1", three, busy, replicas("p", "a1,a1", even)),
		is("terminating pods do not", "b1", three, replicas("p", "a1,c1", even), pod("p-9", "b1", terminating)),
		is("nor do other namespaces", "b1", three, replicas("p", "a1,c1", even), pod("p-9", "b1", in("other"))),
		is("nor any pod for an empty selector", "b1", three, replicas("p", "a1,b1,c1", with(func(c *constraint) { c.LabelSelector = &metav1.LabelSelector{} }))),
		is("a pod that it does not select adds nothing", "b1", three, replicas("q", "b1,c1"),
			pod("p", "a1", with(func(c *constraint) { c.LabelSelector = term("q", zone).LabelSelector }))),
		is("matchLabelKeys", "c1", three, busy, pod("p-8", "b1", tagged("hash", "new")), pod("p-9", "c1", tagged("hash", "old")),
			pod("p", "a1", tagged("hash", "new"), with(func(c *constraint) { c.MatchLabelKeys = []string{"hash", "absent"} }))),
		is("a node without the key", "Bound: 1 lacks the label "+zone, node("a1"), node("b1", zoneless), pod("p", "a1", even)),
		is("every constraint holds", "a3", nodes("a1", "a2", "a3", "b1"), pod("r", "a3", cpu(3000)), replicas("p", "a1,a2,b1", even, spreadOver(host))),
		is("a zone that its affinity excludes", "a2", three, node("a2"), replicas("p", "a1,a2,b1", notC, even)),
		is("counts if affinity is ignored", "NoRoom: 2 break its spread over "+zone+", 1 fails its node selector or affinity; its own node breaks its spread over "+zone,
			three, node("a2"), replicas("p", "a1,a2,b1", notC, with(func(c *constraint) { c.NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore) }))),
		is("honouring taints drops the drained node", "b1", three, replicas("p", "a1,b1,c1", honorTaints)),
		is("and a tainted one", "b1", nodes("a1", "b1"), node("c1", tainted("x", corev1.TaintEffectNoSchedule)), replicas("p", "a1,b1", honorTaints)),
		is("unless too few domains are left", skewed, three, replicas("p", "a1,b1,c1", spreadOver(zone, func(c *constraint) {
			c.NodeTaintsPolicy, c.MinDomains = new(corev1.NodeInclusionPolicyHonor), new(int32(3))
		}))),
	})
}
