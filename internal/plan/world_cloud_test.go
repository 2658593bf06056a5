package plan_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
)

const createTime = 8 * time.Second

// cloud is a model provider with one group.
type cloud struct {
	// size is the pool's at the start, and peak the most machines that there have been at once.
	size, peak int
	// template is the version of new machines.
	template string
	// made holds the node's name for each order, and like the node that each new one was modelled on.
	made, like map[string]string
	deleted    []string
	// changed means that the group has temporary changes.
	changed bool

	// refuses is the answer to a verb, if that is not to do its work.
	refuses map[fleet.Verb]fleet.Reply
	// shape changes a new node before it joins. Without a node, silent machines never do.
	shape  func(*fleet.Node)
	silent bool
	calls  map[fleet.Verb]int
}

// addReplacement adds a rollout that replaces all nodes that differ from the cloud's template.
func (w *world) addReplacement(surge int, edit func(*api.NodeRollout)) {
	size := len(w.fleet.Nodes())
	w.cloud = &cloud{size: size, peak: size, template: "2", made: map[string]string{}, like: map[string]string{},
		refuses: map[fleet.Verb]fleet.Reply{}, calls: map[fleet.Verb]int{}}
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Strategy, r.Spec.MaxUnavailable, r.Spec.MaxSurge = api.StrategyReplace, nil, new(intstr.FromInt(surge))
		r.Spec.Target = api.Target{Detect: []api.Sign{api.SignProviderDrift}}
		r.Spec.Replace = &api.Replace{Provider: api.ProviderKarpenter}
		if edit != nil {
			edit(r)
		}
	})
}

func withStrategy(strategy api.Strategy) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) {
		r.Spec.Strategy, r.Spec.Target = strategy, api.Target{Versions: api.Versions{Version: "2"}}
	}
}

func (w *world) call(pending *fleet.Pending, c plan.Call) {
	last, started := pending.Calls[c.Key], w.now
	for key, other := range pending.Calls {
		restores := (key.Verb == fleet.VerbRestore || c.Key.Verb == fleet.VerbRestore) && key.Verb != fleet.VerbInspect && c.Key.Verb != fleet.VerbInspect
		if other.Running && (key == c.Key || (key.ID != "" && key.ID == c.Key.ID) || restores) {
			w.t.Fatalf("%v is called beside %v", c.Key, key)
		}
	}
	if id := c.Request.ID; id != "" && !slices.ContainsFunc(w.fleet.Unsettled(), func(u *api.NodeUpgrade) bool {
		r := u.Status.Replacement
		return strings.HasPrefix(id, fleet.AttemptID(u.Spec)) &&
			(slices.ContainsFunc(r.Orders, func(o api.Order) bool { return o.ID == id }) || r.Removal == api.RemovalIntended)
	}) {
		w.t.Errorf("%v is called before its intent is stored", c.Key)
	}
	last.Running = true
	pending.Calls[c.Key] = last
	w.after(w.latency(), func() {
		reply, inventory := w.answer(c, started)
		pending.Calls[c.Key] = pending.Calls[c.Key].Finish(c.Tag, reply, inventory, started, w.now)
	})
}

func (w *world) answer(c plan.Call, asked time.Time) (fleet.Reply, *fleet.Inventory) {
	cloud, done := w.cloud, fleet.Reply{Progress: fleet.Done}
	cloud.calls[c.Key.Verb]++
	if reply, refused := cloud.refuses[c.Key.Verb]; refused {
		return reply, nil
	}
	switch c.Key.Verb {
	case fleet.VerbInspect:
		inventory := &fleet.Inventory{Template: cloud.template, Entries: map[types.UID]fleet.Entry{}}
		for _, n := range c.Nodes {
			entry := fleet.Entry{Group: "group"}
			if m := w.machines[n.Node]; m != nil && m.version != cloud.template {
				entry.Drift = "it has the template " + m.version
			}
			inventory.Entries[n.NodeUID] = entry
		}
		return done, inventory
	case fleet.VerbCreate:
		return w.create(c), nil
	case fleet.VerbCancel:
		w.terminate(cloud.made[c.Request.ID], asked)
	case fleet.VerbDelete:
		w.terminate(c.Request.Machine.Node, asked)
	case fleet.VerbRestore:
		cloud.changed = false
	case fleet.VerbKeep:
	}
	return done, nil
}

func (w *world) create(c plan.Call) fleet.Reply {
	cloud, like := w.cloud, c.Request.Like
	name := cloud.made[c.Request.ID]
	if name == "" {
		if name = "new" + w.next(); c.Replace.KeepName {
			name = like.Node
		}
		m := &machine{version: cloud.template}
		cloud.made[c.Request.ID], cloud.like[name], cloud.changed, w.machines[name] = name, like.Node, true, m
		cloud.peak = max(cloud.peak, len(w.machines))
		w.after(createTime, func() {
			if w.machines[name] != m || cloud.silent {
				return
			}
			w.join(name)
			w.machines[name], m.joined = m, w.now
			w.editNode(name, func(n *fleet.Node) {
				if like.Zone != "" {
					n.Labels[corev1.LabelTopologyZone] = like.Zone
				}
				if cloud.shape != nil {
					cloud.shape(n)
				}
			})
		})
	}
	return fleet.Reply{Progress: fleet.Done, Machine: api.Machine{Node: name}}
}

func (w *world) terminate(name string, asked time.Time) {
	if w.machines[name] == nil {
		return
	}
	// Nobody can cordon a node that joins while the call is on its way.
	if n := w.fleet.Node(name); n != nil && (len(w.fleet.PodsOn(name)) > 0 || (!n.Unschedulable && w.machines[name].joined.Before(asked))) {
		w.t.Errorf("%s is removed with %d pods, cordoned: %t", name, len(w.fleet.PodsOn(name)), n.Unschedulable)
	}
	delete(w.machines, name)
	w.cloud.deleted, w.cloud.changed = append(w.cloud.deleted, name), true
}

func (w *world) retire(n *fleet.Node) {
	w.write(fleet.Named(fleet.NodeKind, n.Name), fleet.Write{}, func() {
		if stored := w.fleet.Node(n.Name); stored != nil && stored.UID == n.UID {
			if w.machines[n.Name] != nil {
				w.t.Errorf("the Node %s is deleted, and its machine runs", n.Name)
			}
			w.fleet.RemoveNode(n.Name)
		}
	})
}

// checkUsable holds a new cordon against the pool's size, and its surge against the order of things.
func (w *world) checkUsable(cordoned *fleet.Node) {
	r, usable, successor := w.fleet.Rollouts["pool"], 0, false
	if r == nil || r.Replace.AllowShrink || !cordoned.Ready {
		return
	}
	for _, n := range w.fleet.Nodes() {
		if m := w.machines[n.Name]; n.Ready && !n.Unschedulable && m != nil && !m.away {
			usable++
			successor = successor || (w.cloud.like[n.Name] == cordoned.Name && n.Arrival != nil)
		}
	}
	claim := w.fleet.Node(cordoned.Name).Claim
	if least := w.cloud.size - r.MaxUnavailable(w.cloud.size); usable < least && (claim.Purpose != api.PurposeReturn || !w.sick) {
		w.t.Errorf("with %s cordoned, %d nodes are usable, and %d must be", cordoned.Name, usable, least)
	}
	if claim.Purpose == api.PurposeRemove && r.MaxSurge(1) > 0 && !successor {
		w.t.Errorf("%s is cordoned before its replacement is usable", cordoned.Name)
	}
}

// untilSettled steps until the pool is in a phase and has nothing left to undo.
func (w *world) untilSettled(phase api.RolloutPhase) {
	w.t.Helper()
	w.until("the pool has settled as "+string(phase), func() bool {
		r := w.fleet.Rollouts["pool"]
		return r.Status.Phase == phase && !r.Guarded()
	})
	w.requireNoLeak()
}

func (w *world) requireNoLeak() {
	w.t.Helper()
	w.requireClean()
	if open := w.fleet.Unsettled(); len(open) > 0 || w.cloud.changed || len(w.machines) != len(w.fleet.Nodes()) {
		w.t.Errorf("%d records are open, the group is changed: %t, and the machines %v have %d nodes",
			len(open), w.cloud.changed, slices.Sorted(maps.Keys(w.machines)), len(w.fleet.Nodes()))
	}
}

// requirePool checks the versions of the machines, in any order.
func (w *world) requirePool(want string) {
	w.t.Helper()
	var versions []string
	for _, m := range w.machines {
		versions = append(versions, m.version)
	}
	if slices.Sort(versions); strings.Join(versions, "") != want {
		w.t.Errorf("the machines have the versions %v, want %s", versions, want)
	}
}

// requireCause checks why the latest attempt on a node has ended.
func (w *world) requireCause(node string, reason api.Reason, words string) {
	w.t.Helper()
	cause := cmp.Or(w.verdict(node).Wait, &api.Wait{})
	if cause.Reason != reason || !strings.Contains(cause.Message, words) {
		w.t.Errorf("%s has %+v, want %s with %q", node, cause, reason, words)
	}
}

func (w *world) annotate(key, value string) {
	w.editRollout("pool", func(r *api.NodeRollout) { r.Annotations[key] = value })
}
