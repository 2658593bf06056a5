package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/fleet"
)

func TestResources(t *testing.T) {
	two := nodes("a1", "b1")
	run(t, []scenario{
		is("an exact fit", "b1", two, pod("p", "a1", cpu(1000)), pod("q", "b1", cpu(3000))),
		is("one thousandth short", "NoRoom: 1 lacks cpu", two, pod("p", "a1", cpu(1001)), pod("q", "b1", cpu(3000))),
		is("memory", "NoRoom: 1 lacks memory", two, pod("p", "a1", wanting("memory", 17<<30))),
		is("pod count", "NoRoom: 1 lacks pods", node("a1"), node("b1", offering("pods", 1)), pod("p", "a1"), pod("q", "b1")),
		is("an extended resource", "c1", two, node("c1", offering(gpu, 1)), pod("p", "a1", wanting(gpu, 1))),
		is("an extended resource in use", "NoRoom: 2 lack example.com/gpu",
			two, node("c1", offering(gpu, 1)), pod("p", "a1", wanting(gpu, 1)), pod("q", "c1", wanting(gpu, 1))),
		is("a resource first asked for after a successor was charged", "NoRoom: 1 lacks cpu, 1 is cordoned",
			nodes("a1", "c1"), node("b1", offering(gpu, 1)), pod("q", "c1", cpu(3000), selecting(zone, "b")),
			pod("p", "a1", cpu(2000), wanting(gpu, 1))).after("c1"),
		is("no request on an overcommitted node", "b1", two, pod("p", "a1", cpu(0)), pod("q", "b1", cpu(5000))),
		is("finished pods use nothing", "b1", two, pod("p", "a1"), pod("q", "b1", cpu(4000), finished)),
		is("terminating pods keep their room", "NoRoom: 1 lacks cpu", two, pod("p", "a1"), pod("q", "b1", cpu(4000), terminating)),
		is("the sum fits and the pod does not", "NoRoom: 2 lack cpu",
			nodes("a1", "b1", "c1"), pod("p", "a1", cpu(1500)), replicas("q", "b1,c1", cpu(3000))),
		is("pods of one drain compete", "b1 | NoRoom: 1 lacks cpu", two, replicas("p", "a1,a1", cpu(2500))),
	})
}

func TestChoice(t *testing.T) {
	soft := tainted("soft", corev1.TaintEffectPreferNoSchedule)
	run(t, []scenario{
		is("the least allocated node", "c1", nodes("a1", "b1", "c1"), pod("p", "a1"), pod("q", "b1")),
		is("memory counts too", "c1", nodes("a1", "b1", "c1"), pod("p", "a1"), pod("q", "b1", wanting("memory", 8<<30)), pod("r", "c1", cpu(500))),
		is("a soft taint outweighs allocation", "c1", nodes("a1", "c1"), node("b1", soft), pod("p", "a1"), pod("q", "c1", cpu(3000))),
		is("a tolerated soft taint does not", "b1", nodes("a1", "c1"), node("b1", soft),
			pod("p", "a1", tolerating(corev1.Toleration{Key: "soft", Value: "v"})), pod("q", "c1", cpu(3000))),
		is("a soft taint is no filter", "b1", node("a1"), node("b1", soft), pod("p", "a1")),
		is("the largest pod goes first", "c1 | b1", nodes("a1", "b1", "c1"),
			pod("p", "a1", cpu(1000)), pod("q", "a1", cpu(4000)), pod("r", "c1", cpu(2000))),
		is("the most constrained pod goes before that", "c1 | b1", nodes("a1", "b1", "c1"),
			pod("p", "a1", cpu(3000)), pod("q", "a1", cpu(2000), selecting(zone, "b"))),
	})
}

func TestNodeSelection(t *testing.T) {
	three := nodes("a1", "b1", "c1")
	run(t, []scenario{
		is("a selector", "c1", three, pod("p", "a1", selecting(zone, "c"))),
		is("a selector for its own node", "Bound: 2 fail its node selector or affinity", three, pod("p", "a1", selecting(host, "a1"))),
		is("NotIn", "c1", three, pod("p", "a1", requiring(nodeTerm(zone, "NotIn", "b")))),
		is("Gt", "c1", node("a1"), node("b1", labelled("n", "9")), node("c1", labelled("n", "11")), pod("p", "a1", requiring(nodeTerm("n", "Gt", "10")))),
		is("terms are alternatives", "c1", three, pod("p", "a1", requiring(nodeTerm(zone, "In", "x"), nodeTerm(zone, "In", "c")))),
		is("selector and affinity both hold", "a2", three, node("a2"), pod("p", "a1", selecting(zone, "a"), requiring(nodeTerm(host, "In", "b1", "a2")))),
		is("matchFields", "c1", three, pod("p", "a1", requiring(nodeTerm("metadata.name", "In", "c1")))),
		is("different selectors share no answers", "b1 | c1", three,
			pod("p", "a1", requiring(nodeTerm(zone, "In", "b"))), pod("q", "a1", requiring(nodeTerm(zone, "In", "c")))),
	})
}

func TestTaintsAndNodeState(t *testing.T) {
	hard := tainted("x", corev1.TaintEffectNoSchedule)
	all := tolerating(corev1.Toleration{Operator: "Exists"})
	own := node("a1")
	run(t, []scenario{
		is("NoSchedule", "Bound: 2 have the taint x", own, node("b1", hard), node("c1", hard), pod("p", "a1")),
		is("NoExecute", "Bound: 1 has the taint x", own, node("b1", tainted("x", corev1.TaintEffectNoExecute)), pod("p", "a1")),
		is("tolerated", "b1", own, node("b1", hard), pod("p", "a1", tolerating(corev1.Toleration{Key: "x", Value: "v"}))),
		is("another value", "Bound: 1 has the taint x", own, node("b1", hard), pod("p", "a1", tolerating(corev1.Toleration{Key: "x", Value: "w"}))),
		is("a condition taint passes", "NoRoom: 1 has the taint node.kubernetes.io/disk-pressure",
			own, node("b1", tainted(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule)), pod("p", "a1")),
		is("an ordinary taint outlasts a cordon", "Bound: 1 has the taint x", own, node("b1", hard, cordoned), pod("p", "a1")),
		is("cordoned", "NoRoom: 1 is cordoned", own, node("b1", cordoned), pod("p", "a1")),
		is("a tolerated cordon", "b1", own, node("b1", cordoned), pod("p", "a1", all)),
		is("a closed node takes nobody", "NoRoom: 1 is cordoned", own, node("b1", claimed), pod("p", "a1", all)),
		is("nor does one that is not ready", "NoRoom: 1 is not ready or being deleted", own, node("b1", notReady), pod("p", "a1", all)),
		is("nor one that is being deleted", "NoRoom: 1 is not ready or being deleted", own, node("b1", func(n *fleet.Node) { n.Deleting = true }), pod("p", "a1")),
		is("nor the drained one", "Bound: there is no other node", own, pod("p", "a1", all)),
	})
}

func TestHostPorts(t *testing.T) {
	const taken = "Bound: 1 has its host port in use"
	two, http := nodes("a1", "b1"), listening("", 80, "")
	run(t, []scenario{
		is("the same port", taken, two, pod("p", "a1", http), pod("q", "b1", listening("0.0.0.0", 80, "TCP"))),
		is("another port", "b1", two, pod("p", "a1", http), pod("q", "b1", listening("", 81, ""))),
		is("another protocol", "b1", two, pod("p", "a1", http), pod("q", "b1", listening("", 80, "UDP"))),
		is("another address", "b1", two, pod("p", "a1", listening("10.0.0.1", 80, "")), pod("q", "b1", listening("10.0.0.2", 80, ""))),
		is("the same address", taken, two, replicas("p", "a1,b1", listening("10.0.0.1", 80, ""))),
		is("a wildcard is wanted", taken, two, pod("p", "a1", http), pod("q", "b1", listening("10.0.0.2", 80, ""))),
		is("a wildcard is held", taken, two, pod("p", "a1", listening("10.0.0.1", 80, "")), pod("q", "b1", http)),
		is("a finished pod holds none", "b1", two, pod("p", "a1", http), pod("q", "b1", http, finished)),
		is("a terminating pod holds it for now", "NoRoom: 1 has its host port in use", two, pod("p", "a1", http), pod("q", "b1", http, terminating)),
		is("a successor holds it", "NoRoom: 1 is cordoned, 1 has its host port in use", two, node("c1"), replicas("p", "a1,c1", http)).after("c1"),
	})
}

func TestVolumes(t *testing.T) {
	const betaZone, region = corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyRegion
	three, p := nodes("a1", "b1", "c1"), pod("p", "a1", mounting("data"))
	const bound = "Bound: 2 cannot reach the volume of its claim data"
	run(t, []scenario{
		is("a volume that any node reaches", "b1", three, p, volume("data", nil)),
		is("a local volume", bound, three, p, localVolume("data", "a1")),
		is("zonal by affinity", "c1", three, p, volume("data", nil, nodeTerm(zone, "In", "a", "c"))),
		is("zonal by label", bound, three, p, volume("data", set{zone: "a"})),
		is("a list of zones", "c1", three, p, volume("data", set{zone: "a__c"})),
		is("a malformed list is ignored", "b1", three, p, volume("data", set{zone: "a____c"})),
		is("a beta label meets a GA one", "c1", three, p, volume("data", set{betaZone: "a__c"})),
		is("a GA label does not meet a beta one", bound, nodes("a1", "b1"), node("c1", zoneless, labelled(betaZone, "a")), p, volume("data", set{zone: "a"})),
		is("a region", "c1", nodes("a1", "b1"), node("c1", labelled(region, "r")), p, volume("data", set{region: "r"})),
		is("a node in no zone reaches all", "c1", nodes("a1", "b1"), node("c1", zoneless), p, volume("data", set{zone: "a"})),
		is("labels and affinity both hold", bound, three, p, volume("data", set{zone: "a__b"}, nodeTerm(zone, "In", "a", "c"))),
		is("every volume counts", "Bound: 1 cannot reach the volume of its claim data, 1 cannot reach the volume of its claim logs",
			three, pod("p", "a1", mounting("data"), mounting("logs")), volume("data", set{zone: "a__b"}), volume("logs", set{zone: "a__c"})),
		is("the zone's other node is full", "NoRoom: 1 lacks cpu, 2 cannot reach the volume of its claim data",
			three, node("a2", offering("cpu", 0)), p, volume("data", set{zone: "a"})),
		is("an ephemeral claim is made anew", "b1", three, localVolume("data", "a1"),
			pod("p", "a1", mounting("data"), func(p *fleet.Pod) { p.Needs.EphemeralClaims = p.Claims })),
	})
}

func TestUnknown(t *testing.T) {
	two, p := nodes("a1", "b1"), pod("p", "a1", mounting("data"))
	const volcano = "Unknown: it uses the scheduler volcano"
	run(t, []scenario{
		is("the default scheduler by name", "b1", two, pod("p", "a1", func(p *fleet.Pod) { p.Needs.Scheduler = corev1.DefaultSchedulerName })),
		is("another scheduler", volcano, two, pod("p", "a1", foreign)),
		is("even where the default one finds no room", volcano, two, pod("p", "a1", foreign, cpu(9000))),
		is("or would keep replicas apart", volcano, two, replicas("p", "a1,b1", foreign, apart(term("p", host)))),
		is("device claims", "Unknown: it claims devices", two, pod("p", "a1", func(p *fleet.Pod) { p.Needs.DeviceClaims = true })),
		is("a numeric toleration", "Unknown: it has a toleration with the operator Gt", two, pod("p", "a1", tolerating(corev1.Toleration{Key: "sla", Operator: "Gt", Value: "9"}))),
		is("a missing claim", "Unknown: its claim data is missing", two, p),
		is("an unbound claim", "Unknown: its claim data is not bound", two, p, binding("data", "")),
		is("a missing volume", "Unknown: the volume pv of its claim data is missing", two, p, binding("data", "pv")),
		is("bound by a volume all the same", "Bound: 1 cannot reach the volume of its claim data", two, pod("p", "a1", foreign, mounting("data")), localVolume("data", "a1")),
		is("its requests are charged", volcano+" | NoRoom: 1 lacks cpu", two, pod("p", "a1", foreign, cpu(3000)), pod("q", "a1", cpu(2000))),
	})
}
