package sandbox

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

const (
	leaseSeconds = 40
	leaseRenewal = 10 * time.Second
)

func (k *kubelet) syncNode(ctx context.Context, name cache.ObjectName) error {
	m := k.machine(name.Name)
	if m == nil {
		return nil
	}
	cached, err := k.nodes.Get(name.Name)
	if err != nil {
		return err
	}
	node := cached.DeepCopy()
	m.report(node, m.snapshot())
	if equality.Semantic.DeepEqual(node.Status, cached.Status) {
		return nil
	}
	_, err = k.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}

// report writes a machine's state into its node's status.
func (m *Machine) report(node *corev1.Node, s state) {
	switch {
	case s.noticed:
		// This is what the controller manager writes after its grace period.
		setNodeReady(node, corev1.ConditionUnknown, "NodeStatusUnknown")
	case s.power == up:
		setNodeReady(node, corev1.ConditionTrue, "KubeletReady")
		node.Status.NodeInfo.BootID = s.bootID
		node.Status.NodeInfo.OSImage = OSImagePrefix + s.running
		if m.spec.VersionIsKubelet {
			node.Status.NodeInfo.KubeletVersion = s.running
		}
	}
}

// IsReady tells whether a Node's Ready condition is true.
func IsReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func setNodeReady(node *corev1.Node, status corev1.ConditionStatus, reason string) {
	now := metav1.Now()
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: status, Reason: reason, LastHeartbeatTime: now, LastTransitionTime: now}
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	switch {
	case i < 0:
		node.Status.Conditions = append(node.Status.Conditions, ready)
	case node.Status.Conditions[i].Status != status:
		node.Status.Conditions[i] = ready
	}
}

func (k *kubelet) renewLease(ctx context.Context, name cache.ObjectName) error {
	m := k.machine(name.Name)
	if m == nil {
		return nil
	}
	if m.snapshot().power == up {
		if err := m.writeLease(ctx); err != nil {
			return err
		}
	}
	// The jitter spreads out the renewals of nodes that were added together.
	k.leaseQueue.AddAfter(name, leaseRenewal+rand.N(leaseRenewal/4))
	return nil
}

// writeLease owns m.lease: the queue gives a machine to one worker at a time.
func (m *Machine) writeLease(ctx context.Context) error {
	leases := m.kubelet.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := m.lease, error(nil)
	m.lease = nil
	if lease == nil {
		lease, err = leases.Get(ctx, m.Name(), metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		// An update creates a Lease that does not exist.
		lease, err = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: m.Name()}}, nil
	}
	if err != nil {
		return err
	}
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       new(m.Name()),
		LeaseDurationSeconds: new(int32(leaseSeconds)),
		RenewTime:            new(metav1.NowMicro()),
	}
	if lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{}); err == nil {
		m.lease = lease
	}
	return err
}
