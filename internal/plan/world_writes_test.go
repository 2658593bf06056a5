package plan_test

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/news"
	"refit.dev/refit/internal/plan"
)

// These are as in internal/engine.
const (
	intentFor   = 3 * time.Second
	resendPause = 500 * time.Millisecond
)

// begin notes a write as in flight, and returns the function that ends it.
func (w *world) begin(s *sight, o fleet.Object, intent fleet.Write) (end func(fault)) {
	last := s.pending.Writes[o]
	if last.InFlight {
		w.t.Fatalf("two writes of %s at once", o.Ref())
	}
	intent.InFlight, intent.At, intent.Failures, intent.Err = true, last.At, last.Failures, last.Err
	s.pending.Writes[o] = intent
	return func(err fault) {
		ended := fleet.Write{At: w.now}
		if err == conflict {
			ended.Conflicting = w.now
		} else if err != "" {
			w.log("the write of %s ends with: %s", o.Ref(), err)
			ended.Failures, ended.Err = last.Failures+1, string(err)
		}
		s.pending.Writes[o] = ended
	}
}

// write sends one request. store reports whether the reply has the object, as that to a conflict or a deletion has not.
func (w *world) write(s *sight, o fleet.Object, intent fleet.Write, store func() bool) {
	end := w.begin(s, o, intent)
	w.after(w.latency(), func() {
		err, learn := w.mishap(), func() {}
		if (o.Kind == fleet.RolloutKind && w.noFinalizers) || (o.Kind == fleet.UpgradeKind && w.noRecords) || (o.Kind == fleet.PodKind && w.refusesStandIn(o.Name)) {
			err = refusedWrite
		}
		if answered := err.lands() && store(); answered && err == "" {
			learn = w.reply(s.pending, o)
		} else if err == "" {
			err = conflict
		}
		w.onReturn(func() { end(err); learn() })
	})
}

// settle is the engine's, which sends an urgent write again until it knows what has become of it, and learns the
// object either way. store reports whether admission has let it pass, and the function that then returns runs last.
func (w *world) settle(s *sight, o fleet.Object, intent fleet.Write, urgent bool, store func() bool, then func() func()) {
	end := w.begin(s, o, intent)
	var send func(unsure bool)
	send = func(unsure bool) {
		w.after(w.latency(), func() {
			err := w.mishap()
			if err.lands() && !store() {
				err = refusedWrite
			}
			learn, last := w.reply(s.pending, o), then()
			w.onReturn(func() {
				switch {
				case s.pending != w.pending:
				case err == "" || (unsure && err == refusedWrite):
					end("")
					learn()
					last()
				case !urgent || err == refusedWrite:
					end(err)
				default:
					w.log("the write of %s is sent again after: %s", o.Ref(), err)
					tried := s.pending.Writes[o]
					tried.Failures, tried.Err = tried.Failures+1, string(err)
					s.pending.Writes[o] = tried
					w.after(resendPause, func() { send(true) })
				}
			})
		})
	}
	send(false)
}

func (w *world) writeNode(s *sight, write plan.NodeWrite) {
	name := write.Node.Name
	w.settle(s, fleet.Named(fleet.NodeKind, name), fleet.Write{Node: write.Node.Wearing(write.Face)}, write.Urgent, func() bool {
		if m := w.machines[name]; m != nil && m.guarded && write.Face.Unschedulable {
			return false
		}
		w.patchNode(s, write)
		return true
	}, func() func() {
		n := w.fleet.Node(name)
		return func() {
			if write.Then != nil && n != nil && n.Annotations[api.AnnotationClaim] == write.Face.Annotations[api.AnnotationClaim] {
				w.apply(s, *write.Then, n)
			}
		}
	})
}

func (w *world) writeRecord(s *sight, write plan.RecordWrite) {
	o, intent := fleet.Named(fleet.UpgradeKind, write.Upgrade.Name), fleet.Write{Upgrade: write.Upgrade}
	if write.Opens {
		w.settle(s, o, intent, true, func() bool { w.putRecord(s, write); return true }, func() func() { return func() {} })
	} else {
		w.write(s, o, intent, func() bool { return w.putRecord(s, write) })
	}
}

func (w *world) patchNode(s *sight, write plan.NodeWrite) {
	before := w.fleet.Node(write.Node.Name)
	if before == nil || before.ResourceVersion != write.Node.ResourceVersion {
		return
	}
	after := before.Wearing(write.Face)
	after.ResourceVersion = w.next()
	w.fleet.SetNode(after)
	w.log("refit: %s", nodeText{after})
	if m := w.machines[after.Name]; after.Unschedulable && !before.Unschedulable {
		if w.cordoned = append(w.cordoned, after.Name); m != nil {
			m.cordoned = w.now
		}
	}
	w.judgePatch(s, before, after)
	w.schedule()
	if write.Then != nil && w.diesOnIntent {
		w.diesOnIntent = false
		w.crash()
	}
}

func (w *world) putRecord(s *sight, write plan.RecordWrite) bool {
	u, version := write.Upgrade.DeepCopy(), ""
	stored := w.fleet.Upgrades[u.Name]
	if stored != nil {
		version = stored.ResourceVersion
	}
	if version != u.ResourceVersion {
		return false
	}
	if write.Delete {
		w.log("refit: the record %s is deleted", u.Name)
		delete(w.fleet.Upgrades, u.Name)
		return false
	}
	if u.ResourceVersion = w.next(); version == "" {
		u.UID, u.CreationTimestamp.Time = types.UID("record-"+u.ResourceVersion), w.now.Truncate(time.Second)
	}
	w.hear(news.OfUpgrade(stored, u))
	if w.fleet.Upgrades[u.Name] = u; u.DeletionTimestamp != nil && len(u.Finalizers) == 0 {
		w.deleteRecord(u)
	}
	w.log("refit: %s", recordText{u})
	w.judgeRecord(s, stored, u)
	return true
}

// deleteRecord is a person's deletion, which forgives the failure in the record.
func (w *world) deleteRecord(u *api.NodeUpgrade) {
	delete(w.fleet.Upgrades, u.Name)
	w.forgiven[u.Spec] = true
}

func (w *world) patchRollout(s *sight, write plan.RolloutWrite) bool {
	stored := w.fleet.Rollouts[write.Rollout.Name]
	if stored == nil || stored.UID != write.Rollout.UID || stored.ResourceVersion != write.Rollout.ResourceVersion {
		return false
	}
	w.editRollout(stored.Name, func(r *api.NodeRollout) {
		if write.Status != nil {
			w.hear(news.OfRollout(w.fleet, write.Rollout, write.Status))
			r.Status = *write.Status
			w.checkReading(r)
		} else {
			r.Finalizers = write.Finalizers
		}
		w.log("refit: %s", rolloutText{r})
		w.judgeRollout(s, stored, r)
	})
	return true
}

func (w *world) putLease(s *sight, write plan.LeaseWrite) {
	l := fleet.Convention{}.NewLease(write.Lease.DeepCopy())
	name := leaseName(l)
	w.write(s, write.Sent(s.pending), fleet.Write{}, func() bool {
		stored, exists := w.fleet.Leases[name]
		if exists != (l.ResourceVersion != "") || (exists && stored.ResourceVersion != l.ResourceVersion) {
			return false
		}
		if w.log("refit: the Lease %s has the holder %q", name, l.Holder); w.foreign(stored) {
			w.broke(7, "the Lease %s is taken from %s", name, stored.Holder)
		}
		l.ResourceVersion = w.next()
		if w.fleet.Leases[name] = l; write.Delete {
			delete(w.fleet.Leases, name)
		}
		return !write.Delete
	})
}
