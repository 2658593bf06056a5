//go:build providers

package awsautoscaling

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func TestPaging(t *testing.T) {
	t.Parallel()
	first, r := newRig(t, sizes{0, 1, 2}), newRig(t, sizes{0, 3, 4})
	r.play(func(sent request, next func() response) response {
		switch {
		case sent.Has("Filter.1.Value.201"):
			return sent.fault(http.StatusBadRequest, "FilterLimitExceeded", "more than 200 values")
		case sent.action() == "DescribeInstances":
			sent.Set("MaxResults", "1")
		case sent.action() == "DescribeAutoScalingGroups":
			sent.Set("MaxRecords", "1")
		}
		return next()
	})
	var nodes []api.Machine
	for i := range 200 {
		nodes = append(nodes, api.Machine{NodeUID: types.UID(fmt.Sprint(i)), ProviderID: fmt.Sprintf("aws:///%s/i-%017x", zones[0], i)})
	}
	inventory, err := r.open(nil, first.name).Inspect(t.Context(), append(append(nodes, first.nodes()...), r.nodes()...))
	r.must(err)
	for _, of := range []*rig{first, r} {
		for _, node := range of.nodes() {
			if entry := inventory.Entries[node.NodeUID]; entry.Group != of.name || entry.Refusal != nil {
				t.Errorf("%s of %s has the entry %+v", node.Node, of.name, entry)
			}
		}
	}
	if groups, instances := r.sent("DescribeAutoScalingGroups"), r.sent("DescribeInstances"); len(groups) != 2 || len(instances) != 5 {
		t.Errorf("it took %d pages of groups and %d of instances, want 2 and 5", len(groups), len(instances))
	}
}

func throttle(r request, _ func() response) response {
	if r.service == serviceEC2 {
		return r.fault(http.StatusServiceUnavailable, "RequestLimitExceeded", "slow down")
	}
	return r.fault(http.StatusBadRequest, "Throttling", "slow down")
}

func TestThrottling(t *testing.T) {
	t.Parallel()
	r := newRig(t, sizes{1, 1, 1})
	p := r.open(nil)
	order, removal := r.replacing(0)

	r.play(throttle)
	if _, err := p.Inspect(t.Context(), r.nodes()); err == nil {
		t.Error("Inspect has an answer")
	}
	for _, do := range []call{p.Create, p.Keep, p.Cancel, restore(p)} {
		r.want(fleet.Unsure, "slow down", do, order)
	}
	r.want(fleet.Unsure, "slow down", p.Delete, removal)

	// Each request gets through at its second try.
	turnedAway := map[string]bool{}
	r.play(func(sent request, next func() response) response {
		key := sent.Encode()
		if turnedAway[key] = !turnedAway[key]; turnedAway[key] {
			return throttle(sent, next)
		}
		return next()
	})
	r.want(fleet.Underway, "attaching", p.Create, order)
	r.finish(p.Create, order)
	r.finish(p.Delete, removal)
	r.finish(p.Keep, order)
	r.finish(restore(p), &fleet.Request{})
	r.wantGroup(sizes{1, 1, 1})
	if born := len(r.born()); born != 2 {
		t.Errorf("there have been %d instances", born)
	}
}

// lagAfter has reads keep their last answers from the moment of an action, whose own answer is lost.
func lagAfter(action string) fault {
	last, lagging := map[string]response{}, false
	return func(r request, next func() response) response {
		key := r.Encode()
		if stale, ok := last[key]; ok && lagging && !r.changes() && r.action() != "DescribeLaunchTemplateVersions" {
			return stale
		}
		last[key] = next()
		if r.action() == action && !lagging {
			lagging = true
			return r.fault(http.StatusInternalServerError, "InternalFailure", "the answer was lost")
		}
		return last[key]
	}
}

func TestALaunchThatIsNotListedYet(t *testing.T) {
	t.Parallel()
	r := newRig(t, sizes{0, 1, 2})
	order, _ := r.replacing(0)
	r.play(lagAfter("RunInstances"))
	r.want(fleet.Underway, "launching", r.open(nil).Create, order)
	p := r.open(nil)
	r.must(r.changeTemplate())
	r.want(fleet.Underway, "IdempotentParameterMismatch", p.Create, order)
	r.want(fleet.Underway, "does not list yet", p.Cancel, order)
	if born := len(r.born()); born != 2 {
		t.Fatalf("there have been %d instances", born)
	}

	// An engine that has not sent the launch cannot know of it.
	r.finish(r.open(nil).Cancel, order)
	r.play(nil)
	r.want(fleet.Refused, r.born()[1].ID+" was launched for "+r.name+" and never attached", restore(p), &fleet.Request{})
	r.finish(p.Cancel, order)
	r.restore()
	r.wantGroup(sizes{0, 1, 2})
}

func TestChangesThatAreNotListedYetAreMadeOnce(t *testing.T) {
	t.Parallel()
	for _, action := range []string{"UpdateAutoScalingGroup", "AttachInstances", "TerminateInstanceInAutoScalingGroup"} {
		t.Run(action, func(t *testing.T) {
			r := newRig(t, sizes{0, 2, 2})
			p := r.open(nil)
			order, removal := r.replacing(0)
			do, request := call(p.Create), order
			if strings.HasPrefix(action, "Terminate") {
				r.finish(p.Create, order)
				do, request = p.Delete, removal
			}
			r.play(lagAfter(action))
			r.want(fleet.Underway, "", do, request)
			if count := len(r.sent(action)); count != 1 {
				t.Errorf("it was sent %d times", count)
			}
			r.play(nil)
			r.finish(p.Create, order)
			r.finish(p.Delete, removal)
			r.finish(p.Keep, order)
			r.finish(restore(p), &fleet.Request{})
			r.wantGroup(sizes{0, 2, 2})
		})
	}
}

// reads plays a state that moto passes at once.
func reads(old, instead string) fault {
	return func(_ request, next func() response) response {
		answer := next()
		answer.body = strings.ReplaceAll(answer.body, old, instead)
		return answer
	}
}

func TestSlowInstancesAndLifecycleHooks(t *testing.T) {
	t.Parallel()
	r := newRig(t, sizes{0, 1, 2})
	order, removal := r.replacing(0)
	r.play(reads(">running<", ">pending<"))
	r.want(fleet.Underway, "is pending", r.open(nil).Create, order)
	if order.Machine.ProviderID != r.born()[1].providerID() || len(r.sent("AttachInstances")) > 0 {
		t.Errorf("the pending instance is known as %+v, or has been attached", order.Machine)
	}
	// Its node may join before it is attached.
	r.wantDrift("")

	r.play(reads(">InService<", ">Pending:Wait<"))
	r.want(fleet.Underway, "Pending:Wait", r.open(nil).Create, order)
	r.play(reads(">InService<", ">Terminating:Wait<"))
	r.want(fleet.Refused, "Terminating:Wait", r.open(nil).Create, order)
	r.want(fleet.Underway, "Terminating:Wait", r.open(nil).Delete, removal)
	r.play(on("TerminateInstanceInAutoScalingGroup", failWith(http.StatusBadRequest, "ScalingActivityInProgress", "another activity")))
	r.want(fleet.Underway, "another activity", r.open(nil).Delete, removal)
	r.wantSizes(sizes{0, 2, 2})

	r.play(reads(">terminated<", ">shutting-down<"))
	r.want(fleet.Underway, "being terminated", r.open(nil).Delete, removal)
	r.want(fleet.Underway, "being terminated", r.open(nil).Delete, removal)
	r.play(nil)
	r.finish(r.open(nil).Delete, removal)
	r.wantSizes(sizes{0, 1, 2})
}
