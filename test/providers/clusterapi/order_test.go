//go:build providers

package clusterapi

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func TestAnOrderAndItsReplicaChangeAreOneWrite(t *testing.T) {
	t.Parallel()
	p := newPool(t, stock, 1)
	nodes, _ := p.inspect()
	before := p.get(deployments, p.name)
	changes, err := p.resource(deployments).Watch(t.Context(), metav1.ListOptions{
		FieldSelector: "metadata.name=" + p.name, ResourceVersion: before.GetResourceVersion(), TimeoutSeconds: new(int64(waitLimit.Seconds())),
	})
	p.must(err)
	defer changes.Stop()

	// Two engines overlap while the Lease changes hands.
	order := orderLike(nodes[0])
	var engines sync.WaitGroup
	for range 4 {
		opened := p.open(nil)
		engines.Go(func() {
			if _, err := opened.Create(t.Context(), *order); err != nil {
				t.Error(err)
			}
		})
	}
	engines.Wait()
	for change := range changes.ResultChan() {
		d := change.Object.(metav1.Object)
		scaled, recorded := d.GetGeneration() > before.GetGeneration(), strings.Contains(d.GetAnnotations()["refit.dev/requests"], order.ID)
		if scaled != recorded {
			t.Fatalf("generation %d has the annotations %v", d.GetGeneration(), d.GetAnnotations())
		}
		if scaled {
			break
		}
	}
	p.finish(create, order)
	p.finish(keep, order)
	p.wantEnd(2, nodes[0], order.Machine)
}

func TestAnOrderGoesToTheGroupOfItsModel(t *testing.T) {
	t.Parallel()
	a, b := newPool(t, hurried, 1), newPool(t, hurried, 1)
	inA, _ := a.inspect()
	inB, _ := b.inspect()
	a.also = []string{b.name}
	made := a.grow(inB[0])
	a.wantEnd(1, inA...)
	b.wantEnd(2, inB[0], made)
}

func TestAMissingTemplateIsExplainedAndLeaksNothing(t *testing.T) {
	t.Parallel()
	p := newPool(t, stock, 1)
	nodes, _ := p.inspect()
	p.setImage("absent")
	order := orderLike(nodes[0])
	p.until(create, order, fleet.Underway, "SandboxMachineTemplate does not exist")
	p.finish(cancel, order)
	p.setImage("1")
	p.wantEnd(1, nodes...)
}

func TestALostMachineIsNotOrderedAgain(t *testing.T) {
	t.Parallel()
	p := newPool(t, stock, 1)
	nodes, _ := p.inspect()
	p.starve()
	order := orderLike(nodes[0])
	p.until(create, order, fleet.Underway, noCapacity)
	p.must(p.resource(machines).Delete(t.Context(), order.Machine.Name, metav1.DeleteOptions{}))
	p.eventually("Cluster API's substitute", func(ctx context.Context) error {
		census, err := p.census(ctx)
		if err == nil && census.Born < 3 {
			return fmt.Errorf("the pool is %+v", census)
		}
		return err
	})
	p.until(create, order, fleet.Refused, "has been deleted, and not by Refit")
	p.finish(cancel, order)
	p.wantEnd(3, nodes...)
}

const healthCheckManifest = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: {namespace: %[1]s, name: %[2]s}
spec:
  clusterName: %[1]s
  selector: {matchLabels: {pool: %[2]s}}
`

func TestHealthChecksSpareANewMachineUntilItIsKept(t *testing.T) {
	t.Parallel()
	p := newPool(t, hurried, 1)
	nodes, _ := p.inspect()
	order := orderLike(nodes[0])
	p.finish(create, order)
	for _, name := range []string{order.Machine.Name, nodes[0].Name} {
		p.annotate(machines, name, "cluster.x-k8s.io/remediate-machine", "please")
	}
	p.must(shared.create(t.Context(), fmt.Sprintf(healthCheckManifest, p.namespace, p.name)))
	swapped := func(m api.Machine) func(context.Context) error {
		return func(ctx context.Context) error {
			now, err := p.nodes(ctx)
			if err == nil && (len(now) != 2 || slices.ContainsFunc(now, func(n api.Machine) bool { return n.Node == m.Node })) {
				return fmt.Errorf("the nodes are %+v", now)
			}
			return err
		}
	}
	p.eventually("the remediation of the ordinary Machine", swapped(nodes[0]))
	p.finish(create, order)
	p.finish(keep, order)
	p.eventually("the remediation of the kept Machine", swapped(order.Machine))
}
