package placement_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// Three ways to say "one replica a node" must give the same verdicts.
func TestBoundOrNoRoom(t *testing.T) {
	for _, rule := range []struct {
		name      string
		option    podOption
		one, many string
	}{
		{"anti-affinity", apart(term("p", host)), "1 breaks pod anti-affinity", "2 break pod anti-affinity"},
		{"spread", spreadOver(host), "1 breaks its spread over " + host, "2 break its spread over " + host},
		{"host port", listening("", 80, ""), "1 has its host port in use", "2 have its host port in use"},
	} {
		t.Run(rule.name, func(t *testing.T) {
			three, ac := nodes("a1", "b1", "c1"), nodes("a1", "c1")
			all, others := replicas("p", "a1,b1,c1", rule.option), replicas("p", "a1,c1", rule.option)
			pending, upgrading := pod("p-9", "", rule.option), node("b1", claimed, cordoned)
			bound := "Bound: " + rule.many
			run(t, []scenario{
				is("no spare node", bound, three, all),
				is("a spare node", "d1", three, all, node("d1")),
				is("the spare is full", "NoRoom: 1 lacks cpu, "+rule.many, three, all, node("d1", offering("cpu", 0))),
				is("the spare is cordoned", "NoRoom: 1 is cordoned, "+rule.many, three, all, node("d1", cordoned)),
				is("the spare is down", "NoRoom: 1 is not ready or being deleted, "+rule.many, three, all, node("d1", notReady)),
				is("the spare is being upgraded", "NoRoom: 1 is cordoned, "+rule.one, ac, upgrading, others),
				is("an earlier drain took the spare", "NoRoom: 1 is cordoned, "+rule.many, three, all, node("d1")).after("b1"),
				is("a sibling is about to wait for its node", bound, three, all).after("b1"),
				is("a terminating sibling owns its node", bound, ac, upgrading, others, pod("p-8", "b1", rule.option, terminating)).expecting("p-8"),
				is("a pending sibling owns its node", bound, ac, upgrading, others, pending),
				is("while the node reboots too", bound, ac, others, pending,
					node("b1", claimed, cordoned, notReady, tainted(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute))),
				is("and when it is back", bound, three, others, pending),
				is("it and its predecessor own one node", bound, ac, upgrading, others, pending, pod("p-8", "b1", rule.option, terminating)),
				is("two pending siblings own two nodes", bound, node("a1"), upgrading, node("c1", claimed), replicas("p", "a1,,", rule.option)),
				is("one pending sibling owns only one", "NoRoom: 2 are cordoned, "+rule.one, ac, upgrading, node("d1", claimed), others, pending),
				is("a gated sibling owns none", "NoRoom: 1 is cordoned, "+rule.one, ac, upgrading, others, pod("p-9", "", rule.option, gated)),
				is("nor does one too large for the node", "NoRoom: 1 is cordoned, "+rule.one, ac, upgrading, others, pod("p-9", "", rule.option, cpu(9000))),
			})
		})
	}
}

func TestBoundBySpreadWithSeveralOnANode(t *testing.T) {
	const bound = "Bound: 2 break its spread over " + zone
	three, even := nodes("a1", "b1", "c1"), spreadOver(zone)
	run(t, []scenario{
		is("two a zone", bound+" | "+bound, three, replicas("p", "a1,a1,b1,b1,c1,c1", even)),
		is("two here and one elsewhere", bound+" | "+bound, three, replicas("p", "a1,a1,b1,c1", even)),
		is("two wait elsewhere", bound+" | "+bound, nodes("a1", "c1"), node("b1", claimed), replicas("p", "a1,a1,,,c1,c1", even)),
	})
}

func TestPodThatCouldNotReturnIsNotBound(t *testing.T) {
	hard := tainted("x", corev1.TaintEffectNoSchedule)
	run(t, []scenario{
		is("its node was tainted since", "NoRoom: there is no other node; its own node has the taint x", node("a1", hard), pod("p", "a1")),
		is("its node lost the label", "NoRoom: 1 fails its node selector or affinity; its own node fails its node selector or affinity",
			nodes("a1", "b1"), pod("p", "a1", selecting("disk", "ssd"))),
		is("its node is only cordoned and down", "Bound: there is no other node", node("a1", claimed, cordoned, notReady), pod("p", "a1")),
	})
}

func TestPodThatOtherPodsKeepOffItsNodeIsNotBound(t *testing.T) {
	const away = "cannot reach the volume of its claim disk"
	const skewed = "; its own node breaks its spread over " + zone
	even, local, data := spreadOver(zone), mounting("disk"), volume("disk", nil, nodeTerm(host, "In", "a1"))
	honoring := spreadOver(zone, func(c *constraint) { c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) })
	run(t, []scenario{
		is("two zones are even", "Bound: 2 "+away, nodes("a1", "a2", "b1"), data, pod("p", "a1", even, local), replicas("p", "a2,b1,b1")),
		is("a third was added since", "NoRoom: 3 "+away+skewed, nodes("a1", "a2", "b1", "c1"), data, pod("p", "a1", even, local), replicas("p", "a2,b1,b1")),
		is("only the first of two gets back", "Bound: 2 "+away+" | NoRoom: 2 "+away+skewed,
			nodes("a1", "b1", "c1"), data, replicas("p", "a1,a1,b1,b1", even, local)),
		is("its node counts again without the cordon", "Bound: 2 "+away+" | NoRoom: 2 "+away+skewed,
			nodes("a1", "b1", "c1"), data, replicas("p", "a1,a1,b1,b1", honoring, local)),
		is("a pod that it avoids is in its zone", "NoRoom: 1 "+away+"; its own node breaks pod anti-affinity",
			nodes("a1", "a2"), data, pod("p", "a1", local, apart(term("q", zone))), pod("q", "a2")),
	})
}

func TestExpect(t *testing.T) {
	two, p := nodes("a1", "b1"), pod("p", "a1", cpu(3000))
	const crowded = "NoRoom: 1 lacks cpu, 1 is cordoned"
	run(t, []scenario{
		is("a pending pod takes room", "NoRoom: 1 lacks cpu", two, p, pod("q", "", cpu(2000))),
		is("a gated one does not", "b1", two, p, pod("q", "", cpu(2000), gated)),
		is("nor one that fits nowhere", "b1", two, p, pod("q", "", cpu(5000))),
		is("one of another scheduler does", "NoRoom: 1 lacks cpu", two, p, pod("q", "", cpu(2000), foreign)),
		is("a terminating pod's successor does", crowded, two, p, node("c1", claimed), pod("q", "c1", cpu(2000), terminating)).expecting("q"),
		is("also once the old pod has stopped", crowded, two, p, node("c1", claimed), pod("q", "c1", cpu(2000), terminating, finished)).expecting("q"),
		is("it does not avoid the old pod", crowded, two, p, node("b2", claimed),
			pod("q", "b2", cpu(2000), terminating, apart(term("q", zone)))).expecting("q"),
		is("an earlier drain takes room", crowded, two, p, node("c1"), pod("q", "c1", cpu(2000))).after("c1"),
	})
}

func TestDetailIsSortedAndCapped(t *testing.T) {
	parts := []part{node("a1"), pod("p", "a1"), node("z1", offering("cpu", 0)), node("z2", offering("cpu", 0))}
	for i := range 9 {
		parts = append(parts, node(fmt.Sprint("b", i), tainted(fmt.Sprint("t", 9-i), corev1.TaintEffectNoSchedule)))
	}
	run(t, []scenario{is("many causes", "NoRoom: 2 lack cpu, 1 has the taint t1, 1 has the taint t2, 1 has the taint t3, and more", parts...)})
}
