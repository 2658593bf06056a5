//go:build providers

package awsautoscaling

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
)

const poolLabel = "pool"

// bridge keeps a sandbox machine, named after it, for each of a rig's live instances.
type bridge struct {
	*rig
	cluster *sandbox.Cluster
	booting sync.WaitGroup
	// booted is closed when an instance's node can take pods. The front's lock guards the map.
	booted map[string]chan struct{}
	// peak is the most instances that have been alive at once. The front's lock guards it.
	peak int
}

func newBridge(r *rig) *bridge {
	b := &bridge{rig: r, cluster: sandbox.New(r.t, sandbox.Options{}), booted: map[string]chan struct{}{}}
	r.t.Cleanup(b.booting.Wait)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = b.follow
	b.follow()
	b.booting.Wait()
	return b
}

// follow runs before Refit gets its answer, so that a machine ends with the pods that it had when Refit asked.
func (b *bridge) follow() {
	all, err := instancesOf(b.templateID)
	if err != nil {
		b.t.Error(err)
	}
	b.peak = max(b.peak, len(alive(all)))
	for _, i := range all {
		if b.booted[i.ID] == nil {
			b.boot(i)
		}
		if i.State != "terminated" {
			continue
		}
		<-b.booted[i.ID]
		if m := b.cluster.Machine(i.ID); m != nil {
			m.Terminate()
		}
	}
}

func (b *bridge) boot(i instance) {
	booted := make(chan struct{})
	b.booted[i.ID] = booted
	b.booting.Go(func() {
		defer close(booted)
		spec := sandbox.NodeSpec{Name: i.ID, Zone: i.Zone, ProviderID: i.providerID(), Labels: map[string]string{poolLabel: "workers"}}
		if _, err := b.cluster.AddNodes(context.WithoutCancel(b.t.Context()), spec); err != nil {
			b.t.Error(err)
		}
	})
}

// liveNodes returns the nodes whose machines have not ended.
func (b *bridge) liveNodes(ctx context.Context) ([]api.Machine, error) {
	list, err := b.cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var nodes []api.Machine
	for _, n := range slices.DeleteFunc(list.Items, func(n corev1.Node) bool { return b.cluster.Machine(n.Name) == nil }) {
		nodes = append(nodes, api.Machine{Node: n.Name, NodeUID: n.UID, ProviderID: n.Spec.ProviderID, Zone: n.Labels[corev1.LabelTopologyZone]})
	}
	return nodes, nil
}
