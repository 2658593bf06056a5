package sim

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/preflight"
)

// perform has a decision's effects. A write takes no time. It reports whether the next decision could differ.
func (w *world) perform(d plan.Decision) (again bool) {
	for _, write := range d.Nodes {
		w.writeNode(write)
	}
	for _, write := range d.Records {
		again = w.writeRecord(write) || again
	}
	for _, write := range d.Rollouts {
		again = w.writeRollout(write) || again
	}
	for _, r := range d.Removals {
		again = w.remove(r) || again
	}
	for _, r := range d.Recounts {
		w.pending.Recounts[r.Node.UID] = fleet.Recount{For: r.For, At: w.now}
	}
	for _, s := range d.Steps {
		w.runStep(s)
	}
	for _, key := range d.Cancels {
		delete(w.pending.Runs, key)
	}
	for _, c := range d.Calls {
		w.call(c)
	}
	for i := range d.Tasks {
		w.runHook(&d.Tasks[i])
	}
	for _, s := range d.StandIns {
		w.standIn(s)
	}
	for _, n := range d.Retired {
		w.retire(n)
	}
	for _, r := range d.Checks {
		w.check(r)
	}
	for _, r := range d.Lists {
		// The model's list has no news.
		w.pending.Lists[r.UID] = fleet.List{Tag: r.ListTag(), At: w.now.Add(never)}
	}
	w.writeNeighbours(d)
	return again || len(d.Nodes)+len(d.Recounts)+len(d.Steps)+len(d.Calls)+len(d.Tasks)+len(d.StandIns)+len(d.Retired)+len(d.Checks)+len(d.Lists)+len(d.Leases)+len(d.Machines)+len(d.Webhooks) > 0
}

func (w *world) writeNode(write plan.NodeWrite) {
	before := w.fleet.Node(write.Node.Name)
	n := before.Wearing(write.Face)
	w.setNode(n)
	if n.Claim != nil && before.Claim == nil {
		w.drainBegins(n)
	}
	if write.Then != nil {
		w.runStep(*write.Then)
	}
}

func (w *world) setNode(n *fleet.Node) {
	w.fleet.SetNode(n)
	w.unsettled = true
}

func (w *world) writeRecord(write plan.RecordWrite) bool {
	u, stored := write.Upgrade, w.fleet.Upgrades[write.Upgrade.Name]
	if write.Delete {
		delete(w.fleet.Upgrades, u.Name)
		return true
	}
	if u = u.DeepCopy(); stored == nil {
		u.CreationTimestamp = metav1.NewTime(w.now)
	}
	w.fleet.Upgrades[u.Name], w.touched[u.Name] = u, true
	if stored == nil || stored.Status.Phase != u.Status.Phase {
		if u.Status.Phase.Ended() {
			w.ended(u)
		}
		return true
	}
	// What a node waits for is only there for people.
	was := stored.Status
	was.Cause = u.Status.Cause
	return !slices.Equal(stored.Finalizers, u.Finalizers) || !equality.Semantic.DeepEqual(was, u.Status)
}

func (w *world) writeRollout(write plan.RolloutWrite) bool {
	before := w.fleet.Rollouts[write.Rollout.Name]
	r := w.editRollout(before, func(r *api.NodeRollout) {
		if write.Status != nil {
			r.Status = *write.Status
		} else {
			r.Finalizers = write.Finalizers
		}
	})
	if round := r.Status.Round; round != nil && round.State == api.StageAwaitingApproval && !w.approving[round.Approval] {
		w.approving[round.Approval] = true
		w.note("The rollout " + r.Name + " waits for approvals. To say how long each takes, add: --assume approval=1h")
		w.after(w.timings.plain(Approval), func() {
			w.editRollout(w.fleet.Rollouts[r.Name], func(r *api.NodeRollout) {
				metav1.SetMetaDataAnnotation(&r.ObjectMeta, api.AnnotationApproved, round.Approval)
			})
		})
	}
	was, is := before.Status, r.Status
	return write.Status == nil || was.Phase != is.Phase || !equality.Semantic.DeepEqual(was.Round, is.Round) || !equality.Semantic.DeepEqual(was.Hooks, is.Hooks)
}

func (w *world) editRollout(stored *fleet.Rollout, edit func(*api.NodeRollout)) *fleet.Rollout {
	r := stored.DeepCopy()
	edit(r)
	w.fleet.Rollouts[r.Name] = fleet.NewRollout(r)
	return w.fleet.Rollouts[r.Name]
}

// writeNeighbours stores what Refit writes on other tools' objects.
func (w *world) writeNeighbours(d plan.Decision) {
	for _, write := range d.Leases {
		name := types.NamespacedName{Namespace: write.Lease.Namespace, Name: write.Lease.Name}
		if w.fleet.Leases[name] = (fleet.Convention{}).NewLease(write.Lease); write.Delete {
			delete(w.fleet.Leases, name)
		}
	}
	for _, write := range d.Machines {
		machine := write.Machine
		machine.Shielded, machine.Ours = write.Shield, write.Shield
		w.fleet.Machines[machine.NamespacedName] = machine
	}
	for _, write := range d.Webhooks {
		set := *write.Set
		set.Webhooks, set.Relaxed = slices.Clone(set.Webhooks), write.Relaxed
		for _, i := range slices.Concat(write.Relax, write.Restore) {
			set.Webhooks[i].FailClosed = slices.Contains(write.Restore, i)
		}
		w.fleet.Webhooks[set.Object] = &set
	}
}

func (w *world) runHook(t *fleet.Task) {
	run, began := w.pending.Tasks[t.Key], w.now
	run.Running = true
	w.pending.Tasks[t.Key] = run
	w.after(w.timings.plain(Hook), func() {
		w.pending.Tasks[t.Key] = w.pending.Tasks[t.Key].Finish(t.Tag, fleet.Finding{Result: fleet.Passed}, began, w.now)
	})
}

// check makes the real checks. Only a node's end can lift a hold in the model, and nothing can bring one about.
func (w *world) check(r *fleet.Rollout) {
	w.scene.Now = w.now.Add(w.skew)
	c := preflight.Gate(&w.scene, r.Name)
	c.Due = w.now.Add(never)
	w.pending.Checks[r.UID], w.spent = c, w.spent+w.size()+int64(w.fleet.PodCount())
}

// recheck makes the checks that hold nodes due.
func (w *world) recheck() {
	for uid, c := range w.pending.Checks {
		if c.Holds() {
			c.Due = time.Time{}
			w.pending.Checks[uid] = c
		}
	}
}
