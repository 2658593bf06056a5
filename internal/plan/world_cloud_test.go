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
	// spare holds the new machines that are neither kept nor gone, and extras the nodes that have been of one and not kept.
	spare  map[string]bool
	extras map[types.UID]bool
	// models holds the old node of each order, vacant those that are removed and have no successor yet, and succeeded those that have.
	models    map[string]types.UID
	vacant    map[types.UID]*fleet.Node
	succeeded map[types.UID]*fleet.Node
	// forsaken holds the vacant ones whose places the pool has lost. See noteForsaken.
	forsaken map[types.UID]bool
	// kept holds the orders whose machines are.
	kept map[string]bool
	// stolen counts the old machines that somebody else has removed.
	stolen int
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
		spare: map[string]bool{}, extras: map[types.UID]bool{}, models: map[string]types.UID{}, vacant: map[types.UID]*fleet.Node{}, succeeded: map[types.UID]*fleet.Node{},
		forsaken: map[types.UID]bool{}, kept: map[string]bool{}, refuses: map[fleet.Verb]fleet.Reply{}, calls: map[fleet.Verb]int{}}
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Strategy, r.Spec.MaxUnavailable, r.Spec.MaxSurge = api.StrategyReplace, nil, new(intstr.FromInt(surge))
		r.Spec.Target = api.Target{Detect: []api.Sign{api.SignProviderDrift}}
		r.Spec.Replace = &api.Replace{Provider: api.ProviderKarpenter}
		if edit != nil {
			edit(r)
		}
	})
}

// extra reports whether a node is that of a machine which is not part of the pool's size.
func (c *cloud) extra(states []*fleet.Node) bool {
	return ever(states, func(n *fleet.Node) bool { return c.extras[n.UID] })
}

func withStrategy(strategy api.Strategy) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) {
		r.Spec.Strategy, r.Spec.Target = strategy, api.Target{Versions: api.Versions{Version: "2"}}
	}
}

func (w *world) call(s *sight, c plan.Call) {
	pending := s.pending
	last := pending.Calls[c.Key]
	for key, other := range pending.Calls {
		restores := (key.Verb == fleet.VerbRestore || c.Key.Verb == fleet.VerbRestore) && key.Verb != fleet.VerbInspect && c.Key.Verb != fleet.VerbInspect
		if other.Running && (key == c.Key || (key.ID != "" && key.ID == c.Key.ID) || restores) {
			w.t.Fatalf("%v is called beside %v", c.Key, key)
		}
	}
	records := w.fleet.Unsettled()
	if c.Key.Verb != fleet.VerbCreate {
		// What the cache shows has been stored. If the reply to a later write is lost, a call may be repeated, which makes no machine.
		records = slices.Concat(records, w.view().Unsettled())
	}
	if id := c.Request.ID; id != "" && !slices.ContainsFunc(records, func(u *api.NodeUpgrade) bool {
		r := u.Status.Replacement
		return strings.HasPrefix(id, fleet.AttemptID(u.Spec)) &&
			(slices.ContainsFunc(r.Orders, func(o api.Order) bool { return o.ID == id }) || r.Removal == api.RemovalIntended)
	}) {
		w.broke(6, "%v is called before its intent is stored", c.Key)
	}
	last.Running = true
	pending.Calls[c.Key] = last
	w.after(w.latency(), func() {
		reply, inventory := fleet.Reply{Message: string(failedCall)}, (*fleet.Inventory)(nil)
		if !w.strikes(failedCall) {
			reply, inventory = w.answer(s, c)
		} else if w.oneIn(2) {
			w.answer(s, c)
		}
		if c.Key.Verb != fleet.VerbInspect {
			w.log("refit: %s %s %s gives %+v", c.Key.Verb, c.Request.ID, c.Request.Machine.Node, reply)
		}
		w.onReturn(func() { pending.Calls[c.Key] = pending.Calls[c.Key].Finish(c.Tag, reply, inventory, s.at, w.now) })
	})
}

func (w *world) answer(s *sight, c plan.Call) (fleet.Reply, *fleet.Inventory) {
	cloud, done := w.cloud, fleet.Reply{Progress: fleet.Done}
	cloud.calls[c.Key.Verb]++
	if c.Replace.Provider == api.ProviderCommand {
		// It has no group.
		defer func() { cloud.changed = false }()
	}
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
		return w.create(s, c), nil
	case fleet.VerbCancel:
		if name := cloud.made[c.Request.ID]; w.machines[name] != nil && !c.Request.Named() {
			return fleet.Reply{Progress: fleet.Underway, Machine: api.Machine{Node: name}}, nil
		}
		name, old := cloud.made[c.Request.ID], cloud.models[c.Request.ID]
		if place, taken := cloud.succeeded[old]; taken && cloud.kept[c.Request.ID] {
			// It has failed before the engine knew that it was kept. A machine that somebody else has removed left no place.
			if cloud.kept[c.Request.ID] = false; place != nil {
				cloud.vacant[old] = place
			}
			delete(cloud.succeeded, old)
		}
		w.terminate(s, c.Rollout, name)
	case fleet.VerbDelete:
		old := c.Request.Machine
		if n := w.fleet.Node(old.Node); n != nil && n.UID == old.NodeUID && w.machines[n.Name] != nil && !s.rollouts[c.Rollout].Replace.AllowShrink {
			cloud.vacant[n.UID] = n
		}
		w.terminate(s, c.Rollout, old.Node)
	case fleet.VerbRestore:
		cloud.changed = false
	case fleet.VerbKeep:
		w.keep(c.Request.ID)
	}
	return done, nil
}

func (w *world) keep(order string) {
	cloud := w.cloud
	name, old := cloud.made[order], cloud.models[order]
	if !cloud.spare[name] {
		return
	}
	if _, twice := cloud.succeeded[old]; twice && !cloud.smaller(w.fleet.Node(name)) {
		w.broke(6, "%s is the second machine in the place of %s", name, cloud.like[name])
	}
	cloud.succeeded[old], cloud.kept[order] = cloud.vacant[old], true
	delete(cloud.spare, name)
	delete(cloud.vacant, old)
	if n := w.fleet.Node(name); n != nil {
		delete(cloud.extras, n.UID)
	}
}

// noteForsaken finds the vacant places that no engine owes any more. An abort leaves things as they are. And a new machine
// that somebody deletes, unseen, just before it is kept makes the pool smaller, as it would a moment later.
func (w *world) noteForsaken(s *sight, u *api.NodeUpgrade) {
	r := s.rollouts[u.Spec.Rollout]
	stolen := slices.ContainsFunc(u.Status.Replacement.Orders, func(o api.Order) bool {
		return o.State == api.OrderKept && w.machines[o.Machine.Node] == nil && !w.cloud.kept[o.ID]
	})
	if w.cloud.vacant[u.Spec.NodeUID] != nil && (stolen || (r != nil && r.Aborted() && !fleet.Unsettled(u))) {
		w.cloud.forsaken[u.Spec.NodeUID] = true
	}
}

// smaller reports whether it may take several new machines to replace one.
func (c *cloud) smaller(n *fleet.Node) bool {
	return n != nil && n.Allocatable[corev1.ResourceCPU] < 8000
}

func (w *world) create(s *sight, c plan.Call) fleet.Reply {
	cloud, like := w.cloud, c.Request.Like
	name := cloud.made[c.Request.ID]
	if name == "" {
		if name = "new" + w.next(); c.Replace.KeepName {
			name = like.Node
		}
		m := &machine{version: cloud.template}
		// It has nothing of its namesake until it joins.
		m.sick = []fleet.ComponentName{fleet.APIServer, fleet.Etcd}
		cloud.made[c.Request.ID], cloud.like[name], cloud.changed, w.machines[name] = name, like.Node, true, m
		cloud.peak, cloud.spare[name], cloud.models[c.Request.ID] = max(cloud.peak, len(w.machines)), true, like.NodeUID
		w.judgeSurge(s, c.Rollout)
		w.after(createTime, func() {
			if w.machines[name] != m || cloud.silent {
				return
			}
			w.join(name)
			w.log("%s joins", name)
			w.machines[name], cloud.extras[w.fleet.Node(name).UID], m.sick = m, true, nil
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

// judgeSurge holds a new machine against those that there may be beyond the pool's size.
func (w *world) judgeSurge(s *sight, rollout string) {
	cloud := w.cloud
	beyond := len(cloud.spare) - len(cloud.vacant) - cloud.stolen
	if !slices.ContainsFunc(w.fleet.Nodes(), cloud.smaller) && w.says(s, rollout, func(r *fleet.Rollout) bool { return beyond > r.MaxSurge(cloud.peak) }) {
		w.broke(6, "the machines %v are %d more than the pool's size", slices.Sorted(maps.Keys(cloud.spare)), beyond)
	}
}

func (w *world) terminate(s *sight, rollout, name string) {
	if w.machines[name] == nil {
		return
	}
	// Nobody can drain a node that the watch has yet to show.
	if states := w.states(s)[name]; always(states, func(*fleet.Node) bool { return true }) {
		w.judgeEmpty(s, name)
		w.judgeLocalData(s, rollout, name)
	}
	if w.wasMaster[name] {
		w.note(masterRemoved)
		w.judgeQuorum(s, name, true)
	}
	if n := w.fleet.Node(name); n != nil && w.view().Node(name) == nil {
		w.after(maxLag-time.Second, func() {
			if w.view().Node(name) == nil && w.machines[name] == nil && w.fleet.Node(name) != nil {
				w.log("somebody: the Node %s, which the watch has not shown in time, is deleted", name)
				w.outside(name)
				w.removeNode(name)
			}
		})
	}
	delete(w.cloud.spare, name)
	delete(w.machines, name)
	w.cloud.deleted, w.cloud.changed = append(w.cloud.deleted, name), true
}

func (w *world) retire(s *sight, n *fleet.Node) {
	w.write(s, fleet.Named(fleet.NodeKind, n.Name), fleet.Write{}, func() bool {
		if stored := w.fleet.Node(n.Name); stored != nil && stored.UID == n.UID {
			if w.machines[n.Name] != nil {
				w.broke(6, "the Node %s is deleted, and its machine runs", n.Name)
			}
			w.log("refit: the Node %s is deleted", n.Name)
			w.removeNode(n.Name)
		}
		return false
	})
}

// removeNode also plays the collector of its pods.
func (w *world) removeNode(name string) {
	w.fleet.RemoveNode(name)
	for _, p := range slices.Clone(w.fleet.PodsOn(name)) {
		if p.Mirror {
			w.fleet.RemovePod(p.NamespacedName)
			continue
		}
		if w.harmed = true; !p.Terminating() {
			w.evict(p)
		}
		w.bury(p)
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
		w.broke(6, "%d records are open, the group is changed: %t, and the machines %v have %d nodes",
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
