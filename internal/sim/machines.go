package sim

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/plan"
)

// unknownFacts are what the version step tells where nobody knows. They are behind every target.
var unknownFacts = api.Facts{Versions: api.Versions{Version: "(unknown)"}, ConfigDigest: "unknown", RebootRequired: fleet.Yes}

// hosts are the machines.
type hosts struct {
	// versions holds what the version step prints, and names the nodes' names.
	versions map[fleet.RunKey]string
	names    map[types.UID]string
	// drift holds the provider's word on each node, and made the node of each order.
	drift map[types.UID]fleet.Entry
	made  map[string]*making
	// template is the provider's, by rollout.
	template map[types.UID]string
}

func newHosts() hosts {
	return hosts{
		versions: map[fleet.RunKey]string{}, names: map[types.UID]string{},
		drift: map[types.UID]fleet.Entry{}, made: map[string]*making{}, template: map[types.UID]string{},
	}
}

func versionKey(rollout, node types.UID) fleet.RunKey {
	return fleet.RunKey{Rollout: rollout, Node: node, Step: api.StepVersion}
}

// learn takes over what is known of a rollout's nodes. One that is not known to be current is outdated.
func (w *world) learn(r *fleet.Rollout, known *fleet.Pending) {
	inventory := cmp.Or(known.Calls[fleet.CallKey{Rollout: r.UID, Verb: fleet.VerbInspect}].Inventory, &fleet.Inventory{Template: r.Status.Template})
	w.template[r.UID] = inventory.Template
	unknown := false
	for _, n := range w.fleet.Nodes() {
		w.names[n.UID] = n.Name
		if !r.Selects(n) && n.Claim == nil {
			continue
		}
		key, current := versionKey(r.UID, n.UID), n.Labels[r.RevisionLabel()] == r.Revision
		switch run := known.Runs[key]; {
		case run.Succeeded() && run.Tag == lifecycle.VersionTag(r, n):
			w.versions[key] = run.Printed
		case current:
			w.versions[key] = r.Print(r.Want)
		default:
			w.versions[key], unknown = r.Print(unknownFacts), unknown || fleet.NeedsStep(r.Want)
		}
		entry, told := inventory.Entries[n.UID]
		if !told {
			if entry.Group = "model"; !current && n.Arrival == nil {
				entry.Drift, unknown = "nothing says that it matches the template", unknown || r.Detects(api.SignProviderDrift)
			}
		}
		w.drift[n.UID] = entry
	}
	if unknown {
		w.note("Only a step or the provider can tell whether some nodes of " + r.Name + " are current. They count as outdated.")
	}
}

// resumeMachines lets the restarts and the orders that are under way take what is left of their time.
func (w *world) resumeMachines() {
	for _, n := range w.fleet.Nodes() {
		c := n.Claim
		if c == nil || !w.pending.Engine.Executes[c.RolloutUID] {
			continue
		}
		switch r := w.fleet.Rollouts[c.Rollout]; c.Phase {
		case api.UpgradeRestarting, api.UpgradeVerifying, api.UpgradeSettling:
			began := c.Since.Time
			if u := w.fleet.Upgrades[plan.RecordName(c.NodeUpgradeSpec)]; u != nil {
				began = cmp.Or(fleet.EnteredAt(u, api.UpgradeRestarting), began)
			}
			w.versions[versionKey(r.UID, n.UID)] = r.Print(c.Target)
			w.at(began.Add(w.timings.of(r, Restart)), func() { w.boot(n.Name) })
		case api.UpgradeDraining:
			w.drainBegins(n)
		default:
		}
	}
	for _, u := range w.fleet.Unsettled() {
		for _, o := range u.Status.Replacement.Orders {
			if r := w.fleet.Rollouts[u.Spec.Rollout]; w.pending.Engine.Executes[u.Spec.RolloutUID] && (o.State == api.OrderOrdered || o.State == api.OrderMade) {
				w.order(r, fleet.Request{ID: o.ID, Machine: o.Machine, Like: u.Status.Replacement.Old}, o.At.Time)
			}
		}
	}
}

func (w *world) rolloutOf(uid types.UID) *fleet.Rollout {
	i := slices.IndexFunc(w.active, func(name string) bool { return w.fleet.Rollouts[name].UID == uid })
	return w.fleet.Rollouts[w.active[i]]
}

func (w *world) runStep(s plan.Step) {
	r, success := w.rolloutOf(s.Key.Rollout), api.StepResult{Step: s.Name, End: api.StepExited}
	run := fleet.Run{Running: s.Tag, Started: w.now}
	switch s.Key.Step {
	case api.StepVersion:
		// A reading from the future never grows old, which spares the model all decisions about reading it again.
		w.pending.Runs[s.Key] = run.Finish(success, cmp.Or(w.versions[s.Key], r.Print(unknownFacts)), w.now.Add(never))
	case api.StepStage:
		w.pending.Runs[s.Key] = run
		w.after(w.timings.of(r, Stage), func() {
			if w.pending.Runs[s.Key] == run {
				w.pending.Runs[s.Key] = run.Finish(success, "", w.now)
			}
		})
	case api.StepControlPlane:
		w.pending.Runs[s.Key] = run
		w.after(w.timings.plain(Components), func() {
			w.pending.Runs[s.Key] = run.Finish(success, "", w.now)
			w.upgradeComponents(w.names[s.Key.Node], r.Want.KubeletVersion)
		})
	default:
		if w.pending.Runs[s.Key] = run.Finish(success, "", w.now); s.Resume {
			return
		}
		w.after(w.timings.of(r, Restart), func() { w.boot(w.names[s.Key.Node]) })
	}
}

// boot brings a claimed node back at its target, with all that worked before.
func (w *world) boot(name string) {
	stored := w.fleet.Node(name)
	if stored == nil || stored.Claim == nil {
		return
	}
	n, c := *stored, stored.Claim
	n.Reports, n.Ready, n.ReadyChanged = upgraded(n.Reports, c.Target.Versions), true, w.now
	if c.Restart == api.RestartReboot && n.BootID == c.BootID {
		n.BootID = w.next()
	}
	n.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !slices.Contains(c.Baseline.Taints, t.Key)
	})
	w.setNode(&n)
	w.fleet.Drivers[name] = c.Baseline.Drivers
	key := versionKey(c.RolloutUID, n.UID)
	w.versions[key] = w.fleet.Rollouts[c.Rollout].Print(c.Target)
	delete(w.pending.Runs, key)
	for _, p := range slices.Clone(w.fleet.PodsOn(name)) {
		switch {
		case p.Terminating():
		case p.Daemon() || p.Mirror:
			w.editPod(p, func(p *fleet.Pod) { p.Ready, p.Containers = true, w.next() })
		case c.PodsStay && p.Ready && c.Restart == api.RestartReboot:
			w.editPod(p, func(p *fleet.Pod) { p.Ready, p.Changed, p.Containers = false, w.now, w.next() })
			w.after(w.timings.podStart(p), func() { w.ready(p) })
		}
	}
	if c.Target.KubeletVersion != "" && n.ControlPlane() {
		w.upgradeComponents(name, c.Target.KubeletVersion)
	}
}

// upgradeComponents brings a node's part of the control plane to a version.
func (w *world) upgradeComponents(node, version string) {
	for _, p := range slices.Clone(w.fleet.PodsOn(node)) {
		if p.Component.OfKubernetes() {
			w.editPod(p, func(p *fleet.Pod) { p.Component.Version = version })
		}
	}
	server, _ := fleet.Minor(w.scene.Server)
	if minor, _ := fleet.Minor(version); minor > server {
		w.scene.Server = version
	}
}

func upgraded(v, target api.Versions) api.Versions {
	return api.Versions{
		KubeletVersion: cmp.Or(target.KubeletVersion, v.KubeletVersion), OSImage: cmp.Or(target.OSImage, v.OSImage),
		KernelVersion: cmp.Or(target.KernelVersion, v.KernelVersion), ContainerRuntimeVersion: cmp.Or(target.ContainerRuntimeVersion, v.ContainerRuntimeVersion),
	}
}
