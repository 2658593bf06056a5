package engine

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/news"
	"refit.dev/refit/internal/plan"
)

const (
	// maxChores bounds the writes in flight that nothing waits for, so that urgent ones do not queue.
	maxChores = 8
	// conflictPause keeps a write that conflicts from spinning until the watch shows why.
	conflictPause = 20 * time.Millisecond
)

// outcome is how a write ended. A conflict is no error: the next decision sees the newer object.
type outcome struct {
	object runtime.Object
	err    error
	// then runs in the loop, in the same turn in which the write stops being in flight.
	then func()
}

// write performs one write beside the loop.
func (e *engine) write(o fleet.Object, intent fleet.Write, urgent bool, do func() outcome) {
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
	e.acts.Go(func() {
		out := do()
		e.inbox.post(func() {
			e.writes, e.chores = e.writes-1, e.chores-chore
			e.written(o, last, out)
		})
	})
}

func (e *engine) written(o fleet.Object, last fleet.Write, out outcome) {
	w := fleet.Write{At: time.Now()}
	if out.err != nil {
		w.Failures, w.Err = last.Failures+1, fleet.Text(out.err.Error(), 500)
		if w.Err != last.Err && e.pending.Stale == "" {
			e.Log.Warn("a write failed and will be tried again", "object", o.Ref(), "error", w.Err)
		}
	}
	e.pending.Writes[o] = w
	if out.object != nil {
		e.view.Learn(out.object, w.At)
	}
	if out.then != nil {
		out.then()
	}
}

// request sends one request with the client's timeout.
func request[T any](e *engine, send func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(e.acting, e.Client.Timeout)
	defer cancel()
	return send(ctx)
}

// conditional sends a write that may find its object changed or gone.
func conditional[T runtime.Object](e *engine, send func(context.Context) (T, error)) outcome {
	object, err := request(e, send)
	switch {
	case err == nil:
		return outcome{object: object}
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err):
		time.Sleep(conflictPause)
		return outcome{}
	}
	return outcome{err: err}
}

// openSwap writes the record with which a swap begins. If that were stored unseen, another node would get its surge too.
func (e *engine) openSwap(before, u *api.NodeUpgrade) outcome {
	upgrades := e.writer.Upgrades
	stored, err := settle(e, true, func(ctx context.Context) (*api.NodeUpgrade, error) {
		return e.putRecord(ctx, u)
	}, func(ctx context.Context) (*api.NodeUpgrade, error) {
		return upgrades.Get(ctx, u.Name, metav1.GetOptions{})
	})
	if stored == nil {
		return outcome{err: err}
	}
	e.tell(news.OfUpgrade(before, stored))
	return outcome{object: stored}
}

func (e *engine) putRecord(ctx context.Context, u *api.NodeUpgrade) (*api.NodeUpgrade, error) {
	// The encoder sets the kind on what it is given, and the loop still reads u.
	if u = u.DeepCopy(); u.ResourceVersion == "" {
		return e.writer.Upgrades.Create(ctx, u, metav1.CreateOptions{FieldManager: kube.FieldManager})
	}
	return e.writer.Upgrades.Update(ctx, u, metav1.UpdateOptions{FieldManager: kube.FieldManager})
}

func (e *engine) writeRecord(w plan.RecordWrite) {
	u, upgrades, before := w.Upgrade, e.writer.Upgrades, e.view.Fleet.Upgrades[w.Upgrade.Name]
	e.write(fleet.Named(fleet.UpgradeKind, u.Name), fleet.Write{Upgrade: u}, w.Urgent, func() outcome {
		if w.Opens {
			return e.openSwap(before, u)
		}
		out := conditional(e, func(ctx context.Context) (*api.NodeUpgrade, error) {
			if w.Delete {
				return u, upgrades.Delete(ctx, u.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &u.ResourceVersion}})
			}
			return e.putRecord(ctx, u)
		})
		if w.Delete {
			out.object = nil
			time.Sleep(conflictPause)
		} else if out.object != nil {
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
	e.write(fleet.Object{Kind: fleet.MachineKind, NamespacedName: w.Machine.NamespacedName}, fleet.Write{}, true, func() outcome {
		return conditional(e, func(ctx context.Context) (*metav1.PartialObjectMetadata, error) {
			machines, err := e.writer.Machines(ctx)
			if err != nil {
				return nil, err
			}
			return machines.Namespace(w.Machine.Namespace).Patch(ctx, w.Machine.Name, types.MergePatchType, patch.JSON(), metav1.PatchOptions{FieldManager: kube.FieldManager})
		})
	})
}
