//go:build providers

package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/fleet"
)

const keyDeleteMachine = "cluster.x-k8s.io/delete-machine"

// This is why a removal pauses the controllers. If it fails, Cluster API has changed, and a simpler way may do.
func TestScalingDownIgnoresAMarkInANewerSet(t *testing.T) {
	t.Parallel()
	p := newPool(t, hurried, 1)
	old, _ := p.inspect()
	p.setImage("2")
	marked := p.grow(old[0])
	p.annotate(machines, marked.Name, keyDeleteMachine, "please")
	p.scale(1)
	p.wantEnd(2, marked)
}

func TestOnlyTheNamedMachineGoes(t *testing.T) {
	t.Parallel()
	p := newPool(t, stock, 1)
	oldest, _ := p.inspect()
	p.setImage("2")
	middle, decoy := p.grow(oldest[0]), p.grow(oldest[0])
	p.setImage("3")
	newest := p.grow(oldest[0])
	p.annotate(machines, decoy.Name, keyDeleteMachine, "some-day")

	p.finish(remove, removalOf(middle))
	p.wantEnd(4, oldest[0], decoy, newest)
	p.finish(remove, removalOf(newest))
	p.wantEnd(4, oldest[0], decoy)
}

func TestOthersMayScaleMeanwhile(t *testing.T) {
	t.Parallel()
	p := newPool(t, stock, 2)
	old, _ := p.inspect()
	p.setImage("2")
	order, removal := orderLike(old[0]), removalOf(old[0])
	p.finish(create, order)
	p.interrupt(remove, removal, afterDeletion())
	p.scale(4)
	p.finish(remove, removal)
	p.finish(keep, order)
	p.finish(restore, &fleet.Request{})
	p.wantEndOf(3, 4, old[1], order.Machine)
}

func TestAShrinkDuringARemovalCostsNoSecondMachine(t *testing.T) {
	t.Parallel()
	p := newPool(t, stock, 3)
	nodes, _ := p.inspect()
	removal := removalOf(nodes[0])
	p.interrupt(remove, removal, afterDeletion())
	p.scale(2)
	p.finish(remove, removal)
	p.wantEnd(3, nodes[1:]...)
}

func TestASlowDeletionIsExplainedAndPausesNothing(t *testing.T) {
	t.Parallel()
	const hook = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup"
	p := newPool(t, stock, 2)
	nodes, _ := p.inspect()
	p.annotate(machines, nodes[0].Name, hook, "tests")
	removal := removalOf(nodes[0])
	p.until(remove, removal, fleet.Underway, hook)

	if _, paused := p.get(deployments, p.name).GetAnnotations()[keyPaused]; paused {
		t.Error("the MachineDeployment is still paused")
	}
	inventory, err := p.open(nil).Inspect(t.Context(), nodes)
	p.must(err)
	if refusal := inventory.Entries[nodes[0].NodeUID].Refusal; refusal != nil {
		t.Errorf("Refit objects to its own removal: %+v", refusal)
	}
	p.annotate(machines, nodes[0].Name, hook, "null")
	p.finish(remove, removal)
	p.wantEnd(2, nodes[1])
}

func TestSomebodyElsesPauseStays(t *testing.T) {
	t.Parallel()
	p := newPool(t, hurried, 2)
	nodes, _ := p.inspect()
	removal := removalOf(nodes[0])
	p.annotate(deployments, p.name, keyPaused, "before")
	p.until(remove, removal, fleet.Underway, "remove its annotation "+keyPaused)
	p.wantEnd(2, nodes...)

	p.annotate(deployments, p.name, keyPaused, "null")
	p.interrupt(remove, removal, afterDeletion())
	p.annotate(deployments, p.name, keyPaused, "meanwhile")
	p.finish(remove, removal)
	if value := p.get(deployments, p.name).GetAnnotations()[keyPaused]; value != "meanwhile" {
		t.Errorf("the pause is %q", value)
	}
	p.annotate(deployments, p.name, keyPaused, "null")
	p.wantEnd(2, nodes[1])
}

const protectionManifest = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [cluster.x-k8s.io], apiVersions: ["*"], operations: [DELETE], resources: [machines], resourceNames: [%[1]s]}
  validations: [{expression: "false", message: this machine is precious}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

func TestAProtectedMachineIsRefusedBeforeAnyPause(t *testing.T) {
	t.Parallel()
	p := newPool(t, hurried, 1)
	nodes, _ := p.inspect()
	p.must(shared.create(t.Context(), fmt.Sprintf(protectionManifest, nodes[0].Name)))
	p.eventually("the policy", func(ctx context.Context) error {
		if p.resource(machines).Delete(ctx, nodes[0].Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) == nil {
			return errors.New("the Machine could be deleted")
		}
		return nil
	})
	p.until(remove, removalOf(nodes[0]), fleet.Refused, "this machine is precious")
	p.wantEnd(1, nodes...)
}

func TestARemovalMustFitItsMachine(t *testing.T) {
	t.Parallel()
	p, other := newPool(t, hurried, 1), newPool(t, hurried, 1)
	ours, _ := p.inspect()
	theirs, _ := other.inspect()
	p.until(remove, removalOf(theirs[0]), fleet.Refused, "is not among replace.clusterAPI.machineDeployments")

	misfiled, reborn := theirs[0], ours[0]
	misfiled.Group, reborn.ProviderID = p.name, "sandbox://earlier"
	p.until(remove, removalOf(misfiled), fleet.Refused, "does not belong to MachineDeployment "+p.name)
	p.until(remove, removalOf(reborn), fleet.Refused, "has the provider ID")
	p.wantEnd(1, ours...)
	other.wantEnd(1, theirs...)
}

func TestRestoreSettlesRequestsThatTheEngineHasLost(t *testing.T) {
	t.Parallel()
	p := newPool(t, hurried, 2)
	nodes, _ := p.inspect()
	order := orderLike(nodes[0])
	p.finish(create, order)
	p.interrupt(remove, removalOf(nodes[0]), deletesMachine)

	stranger := p
	stranger.rollout = "another"
	stranger.finish(restore, &fleet.Request{})
	if _, paused := p.get(deployments, p.name).GetAnnotations()[keyPaused]; !paused {
		t.Error("another rollout has lifted the pause")
	}
	p.finish(restore, &fleet.Request{})
	p.wantEnd(3, nodes[0], nodes[1], order.Machine)

	p.interrupt(remove, removalOf(nodes[0]), afterDeletion())
	p.finish(restore, &fleet.Request{})
	p.wantEnd(3, nodes[1], order.Machine)
}
