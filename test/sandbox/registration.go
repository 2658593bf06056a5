package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
)

// StartupTaintKey is the key of the NoSchedule taint of Faults.StartupTaint.
const StartupTaintKey = "sandbox.test/starting"

// FinishStartup lifts the start-up taint and registers the CSI drivers again.
func (m *Machine) FinishStartup(ctx context.Context) error {
	return errors.Join(m.setStartupTaint(ctx, false), m.setCSIDrivers(ctx, m.spec.CSIDrivers))
}

// DeleteNode deletes the Node object. The machine carries on without one.
func (m *Machine) DeleteNode(ctx context.Context) error {
	return m.kubelet.client.CoreV1().Nodes().Delete(ctx, m.Name(), metav1.DeleteOptions{})
}

// RecreateNode deletes the Node if it exists, and registers a new one from the
// machine's spec: the same name, another UID. A machine that is away comes back
// in between.
func (m *Machine) RecreateNode(ctx context.Context) error {
	if err := m.DeleteNode(ctx); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	m.Up()
	return m.register(ctx)
}

func (m *Machine) register(ctx context.Context) error {
	if err := m.setCSIDrivers(ctx, m.spec.CSIDrivers); err != nil {
		return fmt.Errorf("register the CSI drivers of %s: %w", m.Name(), err)
	}
	if _, err := m.kubelet.client.CoreV1().Nodes().Create(ctx, m.newNode(), metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("register node %s: %w", m.Name(), err)
	}
	m.kubelet.refresh(m.Name())
	m.kubelet.leaseQueue.Add(cache.ObjectName{Name: m.Name()})
	return nil
}

func (m *Machine) setStartupTaint(ctx context.Context, present bool) error {
	nodes := m.kubelet.client.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(ctx, m.Name(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, hasKey(StartupTaintKey))
		if present {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: StartupTaintKey, Effect: corev1.TaintEffectNoSchedule})
		}
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

func (m *Machine) setCSIDrivers(ctx context.Context, names []string) error {
	if len(m.spec.CSIDrivers) == 0 {
		return nil
	}
	var spec storagev1.CSINodeSpec
	for _, name := range names {
		spec.Drivers = append(spec.Drivers, storagev1.CSINodeDriver{Name: name, NodeID: hostname(m.Name())})
	}
	csiNodes := m.kubelet.client.StorageV1().CSINodes()
	csiNode, err := csiNodes.Get(ctx, m.Name(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = csiNodes.Create(ctx, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: m.Name()}, Spec: spec}, metav1.CreateOptions{})
	case err == nil:
		csiNode.Spec = spec
		_, err = csiNodes.Update(ctx, csiNode, metav1.UpdateOptions{})
	}
	return err
}
