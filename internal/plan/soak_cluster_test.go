package plan_test

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// option is something that a rollout's spec has in one of so many cases.
type option struct {
	name fault
	odds int
	set  func(*world, *api.NodeRolloutSpec)
}

func pick[T any](w *world, from ...T) T { return from[w.random.IntN(len(from))] }

func (w *world) seconds(most int) time.Duration {
	return time.Duration(1+w.random.IntN(most)) * time.Second
}

func (w *world) someLimit() *intstr.IntOrString {
	return new(pick(w, intstr.FromInt(1), intstr.FromInt(2), intstr.FromInt(3), intstr.FromString("25%"), intstr.FromString("50%")))
}

// strategies are the ways of the rollout "pool". All but the first have a provider.
var strategies = []option{
	{name: "InPlace"},
	{name: "InPlace, with borrowed machines", set: func(_ *world, spec *api.NodeRolloutSpec) { spec.Strategy = api.StrategyInPlace }},
	{name: "InPlaceOrReplace", set: func(w *world, spec *api.NodeRolloutSpec) {
		spec.Strategy = api.StrategyInPlaceOrReplace
		for _, n := range w.fleet.Nodes() {
			w.machines[n.Name].fallsBack, w.machines[n.Name].stageExit = w.oneIn(3), pick[int32](w, 0, 0, api.ExitNotInPlace)
		}
	}},
	{name: "Replace, with surge", set: func(*world, *api.NodeRolloutSpec) {}},
	{name: "Replace, for drift", set: func(_ *world, spec *api.NodeRolloutSpec) {
		spec.Target = api.Target{Detect: []api.Sign{api.SignProviderDrift}}
	}},
	{name: "Replace, deleting first", set: func(w *world, spec *api.NodeRolloutSpec) {
		spec.MaxSurge, spec.MaxUnavailable, spec.Replace.KeepName = upTo(0), w.someLimit(), w.oneIn(2)
	}},
	{name: "OnDelete", set: func(_ *world, spec *api.NodeRolloutSpec) { spec.Strategy = api.StrategyOnDelete }},
}

var options = []option{
	{"another maxUnavailable", 2, func(w *world, spec *api.NodeRolloutSpec) { spec.MaxUnavailable = w.someLimit() }},
	{"maxFailures", 3, func(w *world, spec *api.NodeRolloutSpec) { spec.MaxFailures = new(pick[int32](w, 2, 3)) }},
	{"onTimeout", 2, func(w *world, spec *api.NodeRolloutSpec) {
		spec.Drain.OnTimeout, spec.Drain.Timeout = pick(w, api.TimeoutWait, api.TimeoutSkip, api.TimeoutFail, api.TimeoutForce), lasting(w.seconds(pick(w, 6, 30)))
	}},
	{"drain mode None", 10, func(_ *world, spec *api.NodeRolloutSpec) {
		if spec.Replace == nil {
			spec.Drain.Mode = api.DrainNone
		}
	}},
	{"no steering", 5, func(_ *world, spec *api.NodeRolloutSpec) { spec.Steering = api.SteeringNone }},
	{"a host that keeps a journal", 3, func(_ *world, spec *api.NodeRolloutSpec) { spec.InPlace.Transport = api.TransportAgent }},
	{"a rollback step", 2, func(_ *world, spec *api.NodeRolloutSpec) { spec.InPlace.Steps.Rollback = "rollback" }},
	{"stages", 4, func(w *world, spec *api.NodeRolloutSpec) {
		spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(w.seconds(30))}, {UpTo: new(intstr.FromString("50%")), Approval: pick(w, "", api.ApprovalManual)}}
	}},
	{"windows", 5, func(_ *world, spec *api.NodeRolloutSpec) {
		spec.Windows, spec.NodeDuration = []api.Window{{Start: "00:00", End: "00:01"}, {Start: "00:03", End: "23:00"}}, lasting(20*time.Second)
	}},
	{"a hold in the spec", 8, func(w *world, spec *api.NodeRolloutSpec) {
		spec.Holds = []api.Hold{{Nodes: []string{pick(w, w.fleet.Nodes()...).Name}}}
	}},
	{"topology", 4, func(w *world, spec *api.NodeRolloutSpec) {
		spec.Topology = &api.Topology{Mode: pick(w, api.TopologySpread, api.TopologyOneAtATime)}
	}},
	{"hooks", 5, func(w *world, spec *api.NodeRolloutSpec) {
		var r api.NodeRollout
		hooked(pick(w, api.FailureFail, api.FailureIgnore, api.FailureRetry))(&r)
		spec.Hooks = r.Spec.Hooks
	}},
	{"a gate", 4, func(_ *world, spec *api.NodeRolloutSpec) {
		spec.Verify.Gates = []api.Gate{{Name: "probe", Script: &api.Script{Transport: api.TransportAgent, Run: "probe"}}}
	}},
}

// neighbours are the second rollouts, which upgrade one rack in place.
var neighbours = []option{
	{name: "a pool beside it", set: func(*world, *api.NodeRolloutSpec) {}},
	{name: "a pool after it", set: func(_ *world, spec *api.NodeRolloutSpec) { spec.After = []string{"pool"} }},
	{name: "an overlapping pool", set: func(*world, *api.NodeRolloutSpec) {}},
	{name: "an overlapping pool with another target", set: func(_ *world, spec *api.NodeRolloutSpec) {
		spec.Target.Versions = api.Versions{KubeletVersion: newKubernetes}
	}},
}

const (
	withLeases fault = "maintenance Leases"
	withPolicy fault = "maxConcurrent"
	rackLabel        = "rack"
)

// populate gives a world random labels, workloads and rollouts.
func (w *storm) populate() {
	for i, n := range slices.Clone(w.fleet.Nodes()) {
		w.editNode(n.Name, func(n *fleet.Node) {
			n.Labels[corev1.LabelTopologyZone], n.Reports.KubeletVersion = fmt.Sprint("z", i%3), oldKubernetes
			w.furnish(n)
		})
		if i > 0 && w.oneIn(8) {
			w.machines[n.Name].version = "2"
		}
	}
	strategy := pick(w.world, append(strategies, strategies[0], strategies[0], strategies[0])...)
	if w.has(withMasters) {
		// No control-plane machine is borrowed, and the provider that replaces one knows no drift.
		strategy = pick(w.world, strategies[0], strategies[0], strategies[0], strategies[0], strategies[2], strategies[3], strategies[5], strategies[6])
		w.raiseControlPlane()
	}
	if w.has(withReboots) {
		strategy = pick(w.world, strategies[0], strategies[0], strategies[0], strategies[0], strategies[1], strategies[2])
		if w.has(withMasters) && strategy.name == strategies[1].name {
			strategy = strategies[0]
		}
		w.askMany()
	}
	if w.has(withFleetLock) || w.has(withList) {
		// The model's provider makes machines of one version, and without Zincati.
		strategy = strategies[0]
	}
	if w.has(withFleetLock) {
		w.runZincati(5*time.Second + w.seconds(25))
	}
	for i := range 1 + w.random.IntN(4) {
		w.deploySome(fmt.Sprint("s", i), strategy.set == nil)
	}
	if w.has(withVolumes) && w.oneIn(2) {
		w.leakVolume()
	}
	if w.has(withWebhooks) {
		w.installWebhooks()
	}
	if w.oneIn(3) {
		w.note(withLeases)
		w.fleet.Namespaces[w.convention().Namespace] = fleet.Namespace{}
	}
	if w.oneIn(8) {
		w.note(withPolicy)
		w.fleet.Policies[api.PolicyName] = api.RolloutPolicySpec{MaxConcurrent: new(pick[int32](w.world, 1, 2))}
	}
	w.addSomeRollouts(strategy)
}

// furnish gives a node what its template would. Its rack follows from its zone, so that a new node has the old one's.
func (w *world) furnish(n *fleet.Node) {
	n.Labels[rackLabel] = map[bool]string{true: "b", false: "a"}[n.Labels[corev1.LabelTopologyZone] == "z1"]
	if w.has(withVolumes) {
		w.fleet.Drivers[n.Name] = []string{driver}
	}
}

// convention is the one of maintenance Leases that the world may use.
func (w *world) convention() fleet.Convention { return fleet.Conventions()[len(w.services)%2] }

func (w *world) deploySome(name string, inPlace bool) {
	nodes := w.fleet.Nodes()
	s := service{name: name, replicas: 1 + w.random.IntN(min(len(nodes), 5)), allows: pick(w, 0, 1, 1, 2), start: w.seconds(20), stop: pick(w, stopTime, stopTime, w.seconds(8)),
		cpu: pick[int64](w, 500, 500, 2000, 4500), stateful: w.oneIn(3), pinned: w.oneIn(3) && (inPlace || w.oneIn(3))}
	if s.allows == 0 || s.allows >= s.replicas {
		s.allows = noBudget
	}
	if w.has(withStandIns) {
		w.asDeployment(&s)
	}
	if w.has(withVolumes) {
		w.giveVolumes(&s)
	}
	for _, i := range w.random.Perm(len(nodes)) {
		free := nodes[i].Allocatable[corev1.ResourceCPU]
		for _, p := range w.fleet.PodsOn(nodes[i].Name) {
			free -= p.Needs.Requests[corev1.ResourceCPU]
		}
		for range pick(w, 1, 1, 2) {
			if free -= s.cpu; free >= 0 && len(s.on) < s.replicas && ((!s.stateful && !s.apart) || !slices.Contains(s.on, nodes[i].Name)) {
				s.on = append(s.on, nodes[i].Name)
			}
		}
	}
	if s.replicas = len(s.on); s.replicas > 0 {
		w.log("the service %+v", s)
		w.deploy(s)
	}
}

func (w *storm) addSomeRollouts(strategy option) {
	second := -1
	if len(w.fleet.Nodes()) > 2 && w.oneIn(3) {
		second = w.random.IntN(len(neighbours))
	}
	inRack := func(rack string) metav1.LabelSelector {
		return metav1.LabelSelector{MatchLabels: map[string]string{rackLabel: rack}}
	}
	edit := func(r *api.NodeRollout) {
		if r.Spec.Target = (api.Target{Versions: api.Versions{Version: "2"}}); second == 0 || second == 1 {
			r.Spec.NodeSelector = inRack("a")
		}
		if w.vary(r, strategy); w.has(withMasters) {
			w.forMasters(r)
		}
		if w.has(withReboots) {
			w.onDemand(r)
		}
		if w.has(withFleetLock) {
			overFleetLock(&r.Spec)
		}
		if w.has(withList) {
			w.followList(&r.Spec)
		}
	}
	if strategy.set == nil {
		w.addRollout("pool", 1, edit)
	} else {
		w.addReplacement(1+w.random.IntN(3), edit)
		w.cloud.shape = func(n *fleet.Node) {
			w.furnish(n)
			w.succeedMaster(n)
			n.Reports.KubeletVersion = newKubernetes
		}
	}
	if second >= 0 {
		w.addRollout("rack", 1, func(r *api.NodeRollout) {
			r.Spec.NodeSelector = inRack("b")
			if w.vary(r, neighbours[second]); w.has(withReboots) && w.oneIn(2) {
				w.onDemand(r)
			}
		})
	}
}

// vary gives a rollout a way and some options, and timeouts that keep a seed short.
func (w *world) vary(r *api.NodeRollout, way option) {
	spec, chosen := &r.Spec, []fault{way.name}
	spec.Drain.Timeout, spec.Verify.Timeout, spec.InPlace.RestartTimeout = lasting(time.Minute), lasting(time.Minute), lasting(time.Minute)
	if spec.Replace != nil {
		spec.Replace.JoinTimeout = lasting(time.Minute)
	}
	if way.set != nil {
		way.set(w, spec)
	}
	for _, o := range options {
		if w.oneIn(o.odds) {
			o.set(w, spec)
			chosen = append(chosen, o.name)
		}
	}
	if w.has(withStandIns) && (r.Name == "pool" || !w.oneIn(3)) {
		spec.Drain.MakeBeforeBreak, chosen = true, append(chosen, withStandIns)
	}
	if w.has(withVolumes) && spec.Replace != nil && w.oneIn(2) {
		spec.Replace.OnLocalVolume, chosen = api.RiskProceed, append(chosen, "onLocalVolume")
	}
	if w.has(withWebhooks) && w.oneIn(3) {
		w.relaxSome(spec)
		chosen = append(chosen, fault("relaxWebhooks "+spec.Preflight.RelaxWebhooks[0].Webhook))
	}
	if w.has(withWebhooks) && w.oneIn(4) {
		// Only Force would take a last replica.
		spec.Drain.OnTimeout, spec.Drain.Timeout = api.TimeoutForce, lasting(w.seconds(6))
	}
	for _, name := range chosen {
		w.note(name)
	}
	w.log("the rollout %s has %q, maxUnavailable %s, maxSurge %s and onTimeout %q", r.Name, chosen, spec.MaxUnavailable, spec.MaxSurge, spec.Drain.OnTimeout)
}
