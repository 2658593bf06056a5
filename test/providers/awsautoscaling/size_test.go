//go:build providers

package awsautoscaling

import (
	"slices"
	"sync"
	"testing"

	"refit.dev/refit/internal/fleet"
)

func (r *rig) wantSizes(want sizes) {
	r.t.Helper()
	if got := r.group().sizes(); got != want {
		r.t.Fatalf("the group is %+v, want %+v", got, want)
	}
}

// before has somebody else act just ahead of Refit's next request with this action.
func (r *rig) before(action string, act func() error) {
	var once sync.Once
	r.play(on(action, func(_ request, next func() response) response {
		once.Do(func() {
			if err := act(); err != nil {
				r.t.Error(err)
			}
		})
		return next()
	}))
}

func TestRebalancingIsOffWhileTheZonesAreUneven(t *testing.T) {
	t.Parallel()
	r := newRig(t, sizes{0, 2, 3})
	r.play(func(sent request, next func() response) response {
		if action := sent.action(); action == "AttachInstances" || action == "TerminateInstanceInAutoScalingGroup" {
			if g, err := readGroup(r.name); err != nil || !slices.Contains(g.Suspended, "AZRebalance") {
				t.Errorf("%s came while %v was suspended: %v", action, g.Suspended, err)
			}
		}
		return next()
	})
	r.scaling("SuspendProcesses", "ScalingProcesses.member.1=ScheduledActions")
	r.replace(0)
	r.restore()
	_, removal := r.replacing(0)
	r.finish(r.open(nil).Delete, removal)
	r.restore()
	r.wantGroup(sizes{0, 1, 3}, "ScheduledActions")
}

func TestTheOwnersSuspensionStays(t *testing.T) {
	t.Parallel()
	r := newRig(t, sizes{0, 1, 2})
	r.scaling("SuspendProcesses", "ScalingProcesses.member.1=AZRebalance")
	r.replace(0)
	r.restore()
	r.wantGroup(sizes{0, 1, 2}, "AZRebalance")
}

func TestTheOwnersMaximumStays(t *testing.T) {
	t.Parallel()
	r := newRig(t, sizes{0, 2, 2})
	r.replace(0)
	r.wantSizes(sizes{0, 2, 3})
	r.scaling("UpdateAutoScalingGroup", "MaxSize=9")
	r.restore()
	r.wantGroup(sizes{0, 2, 9})
}

func TestAMaximumThatWasSetMeanwhileComesBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, sizes{0, 1, 1})
	surge := func(count int) {
		var orders []*fleet.Request
		for range count {
			order, _ := r.replacing(0)
			r.finish(r.open(nil).Create, order)
			orders = append(orders, order)
		}
		r.wantSizes(sizes{0, 1 + count, 1 + count})
		for _, order := range orders {
			r.finish(r.open(nil).Cancel, order)
		}
	}
	surge(2)
	// This is a value that Refit has had on its way.
	r.scaling("UpdateAutoScalingGroup", "MaxSize=2")
	surge(2)
	r.restore()
	r.wantGroup(sizes{0, 1, 2})
}

func TestAutoscalerTakesTheRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t, sizes{0, 2, 2})
	r.before("AttachInstances", func() error { return r.tryScaling("SetDesiredCapacity", "DesiredCapacity=3") })
	r.replace(0)
	r.wantSizes(sizes{0, 3, 4})

	r.want(fleet.Later, "cannot go back to 2", restore(r.open(nil)), &fleet.Request{})
	r.wantSizes(sizes{0, 3, 3})
	if g := r.group(); len(g.Suspended) > 0 || len(alive(r.born())) != 3 {
		t.Errorf("the group is %+v", g)
	}
	r.scaling("SetDesiredCapacity", "DesiredCapacity=2")
	r.restore()
	r.wantGroup(sizes{0, 2, 2})
}

func TestAutoscalersChangesAreKept(t *testing.T) {
	t.Parallel()
	r := newRig(t, sizes{0, 3, 9})
	scaleDown := func(id string) func() error {
		return func() error {
			return ask(nil, serviceScaling, "TerminateInstanceInAutoScalingGroup", "InstanceId="+id, "ShouldDecrementDesiredCapacity=true")
		}
	}
	r.before("TerminateInstanceInAutoScalingGroup", func() error { return r.tryScaling("SetDesiredCapacity", "DesiredCapacity=6") })
	r.replace(0)
	r.wantSizes(sizes{0, 5, 9})

	r.before("AttachInstances", scaleDown(r.nodes()[1].Node))
	r.replace(0)
	r.wantSizes(sizes{0, 4, 9})

	// It removes the very instance that Refit has drained.
	p := r.open(nil)
	order, removal := r.replacing(0)
	r.finish(p.Create, order)
	r.before("TerminateInstanceInAutoScalingGroup", scaleDown(removal.Machine.Name))
	r.want(fleet.Later, "no group has the instance", p.Delete, removal)
	r.finish(p.Delete, removal)
	r.finish(p.Keep, order)
	r.restore()
	r.wantGroup(sizes{0, 4, 9})
}
