package engine

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/news"
	"refit.dev/refit/internal/observe"
	"refit.dev/refit/internal/plan"
)

// maxChores bounds the writes in flight that nothing waits for, so that urgent ones do not queue.
const maxChores = 8

// outcome is how a write ended. A conflict is no error: the next decision sees the newer object.
type outcome struct {
	object   runtime.Object
	err      error
	conflict bool
	// then runs in the loop, in the same turn in which the write stops being in flight.
	then func()
}

// write performs one write beside the loop.
func (e *engine) write(o fleet.Object, intent fleet.Write, urgent bool, do func(sender) outcome) {
	if !urgent && e.chores >= maxChores {
		return
	}
	chore := 1
	if urgent {
		chore = 0
	}
	last := e.pending.Writes[o]
	intent.InFlight, intent.At, intent.Failures, intent.Err = true, last.At, last.Failures, last.Err
	e.pending.Writes[o] = intent
	e.writes, e.chores = e.writes+1, e.chores+chore
	s := e.writer
	s.stumbled = func(err error) {
		e.inbox.post(func() { e.pending.Writes[o] = e.failed(o, e.pending.Writes[o], err) })
	}
	e.acts.Go(func() {
		out := do(s)
		e.inbox.post(func() {
			e.writes, e.chores = e.writes-1, e.chores-chore
			e.written(o, last, out)
		})
	})
}

// failed counts a try of a write.
func (e *engine) failed(o fleet.Object, w fleet.Write, err error) fleet.Write {
	text := fleet.Text(err.Error(), 500)
	if text != w.Err && e.pending.Stale == "" {
		e.Log.Warn("a write failed and will be tried again", "object", o.Ref(), "error", text)
	}
	w.Failures, w.Err = w.Failures+1, text
	return w
}

func (e *engine) written(o fleet.Object, last fleet.Write, out outcome) {
	w := fleet.Write{At: time.Now()}
	switch {
	case out.err != nil:
		// Its tries count as one now, or a short outage would leave the object alone for the longest pause.
		w.Failures, w.Err = last.Failures+1, e.failed(o, e.pending.Writes[o], out.err).Err
	case !out.conflict:
	case last.Conflicting.IsZero() || w.At.Sub(last.At) > observe.MaxLag:
		w.Conflicting = w.At
	case w.At.Sub(last.Conflicting) <= observe.MaxLag:
		w.Conflicting = last.Conflicting
	default:
		// Nothing else tells of a watch that has fallen silent: no write to this object is stored for it to show.
		w.Conflicting = w.At
		e.view.Distrust(o)
	}
	e.pending.Writes[o] = w
	if out.object != nil {
		e.view.Learn(out.object, w.At)
	}
	if out.then != nil {
		out.then()
	}
}

// openRecord writes the record with which a swap or a controlPlane step begins. If that were stored unseen, another node would get its surge or its turn too.
func (e *engine) openRecord(s sender, before, u *api.NodeUpgrade) outcome {
	stored, err := settle(s, true, func(ctx context.Context) (*api.NodeUpgrade, error) {
		return s.putRecord(ctx, u)
	}, func(ctx context.Context) (*api.NodeUpgrade, error) {
		return s.Upgrades.Get(ctx, u.Name, metav1.GetOptions{})
	})
	if stored == nil {
		return missed(err)
	}
	e.tell(news.OfUpgrade(before, stored))
	return outcome{object: stored}
}

func (s sender) putRecord(ctx context.Context, u *api.NodeUpgrade) (*api.NodeUpgrade, error) {
	// The encoder sets the kind on what it is given, and the loop still reads u.
	if u = u.DeepCopy(); u.ResourceVersion == "" {
		return s.Upgrades.Create(ctx, u, metav1.CreateOptions{FieldManager: kube.FieldManager})
	}
	return s.Upgrades.Update(ctx, u, metav1.UpdateOptions{FieldManager: kube.FieldManager})
}

func (e *engine) writeRecord(w plan.RecordWrite) {
	u, before := w.Upgrade, e.view.Fleet.Upgrades[w.Upgrade.Name]
	e.write(fleet.Named(fleet.UpgradeKind, u.Name), fleet.Write{Upgrade: u}, w.Urgent, func(s sender) outcome {
		if w.Opens {
			return e.openRecord(s, before, u)
		}
		if w.Delete {
			return deletion(s, func(ctx context.Context) error {
				return s.Upgrades.Delete(ctx, u.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &u.ResourceVersion}})
			})
		}
		out := conditional(s, func(ctx context.Context) (*api.NodeUpgrade, error) { return s.putRecord(ctx, u) })
		if out.object != nil {
			e.tell(news.OfUpgrade(before, u))
		}
		return out
	})
}

func (e *engine) writeMachine(w plan.MachineWrite) {
	patch := kube.MetaPatch{ResourceVersion: w.Machine.ResourceVersion, Annotations: kube.Edits{fleet.KeySkipRemediation: nil}}
	if w.Shield {
		patch.Annotations[fleet.KeySkipRemediation] = new(fleet.SkipRemediationByRefit)
	}
	e.write(w.Machine.Object(), fleet.Write{}, true, func(s sender) outcome {
		return conditional(s, func(ctx context.Context) (*metav1.PartialObjectMetadata, error) {
			machines, err := s.Machines(ctx)
			if err != nil {
				return nil, err
			}
			return machines.Namespace(w.Machine.Namespace).Patch(ctx, w.Machine.Name, types.MergePatchType, patch.JSON(), metav1.PatchOptions{FieldManager: kube.FieldManager})
		})
	})
}
