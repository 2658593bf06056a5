package observe

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
)

type (
	name   = types.NamespacedName
	setter = func(*fleet.Fleet)
	// remover takes an object out of a fleet.
	remover = func(*fleet.Fleet, name, types.UID)
)

// kind says how to read one kind and where it goes in a fleet.
type kind struct {
	resource string
	// optional kinds count as empty where they do not exist, and forgiven ones where they may not be read.
	optional, forgiven bool
	// namespace is set for a kind that is followed in one only.
	namespace string
	list      func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch     func(context.Context, metav1.ListOptions) (watch.Interface, error)
	convert   func(runtime.Object) (item, bool)
	remove    remover
}

// item is an object, cut down to what the fleet keeps of it.
type item struct {
	name    name
	uid     types.UID
	version string
	set     setter
}

type source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func kindOf[T metav1.Object, L runtime.Object](resource string, s source[L], keep func(T) setter, remove remover) kind {
	return kind{
		resource: resource, watch: s.Watch, remove: remove,
		list: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return s.List(ctx, o) },
		convert: func(object runtime.Object) (item, bool) {
			o, ok := object.(T)
			if !ok {
				return item{}, false
			}
			set := keep(o)
			o.SetManagedFields(nil)
			return item{name: nameOf(o), uid: o.GetUID(), version: o.GetResourceVersion(), set: set}, true
		},
	}
}

func nameOf(o metav1.Object) name { return name{Namespace: o.GetNamespace(), Name: o.GetName()} }

// via adapts a kind that the fleet indexes itself.
func via[T, V any](convert func(T) V, set func(*fleet.Fleet, V)) func(T) setter {
	return func(object T) setter {
		value := convert(object)
		return func(f *fleet.Fleet) { set(f, value) }
	}
}

// into adapts a kind that the fleet keeps in a plain map.
func into[T metav1.Object, L runtime.Object, K comparable, V any](
	resource string, s source[L], in func(*fleet.Fleet) map[K]V, key func(name, types.UID) K, convert func(T) V,
) kind {
	return kindOf(resource, s, func(object T) setter {
		k, value := key(nameOf(object), object.GetUID()), convert(object)
		return func(f *fleet.Fleet) { in(f)[k] = value }
	}, func(f *fleet.Fleet, n name, uid types.UID) { delete(in(f), key(n, uid)) })
}

func byName(n name, _ types.UID) string     { return n.Name }
func byFullName(n name, _ types.UID) name   { return n }
func byUID(_ name, uid types.UID) types.UID { return uid }

func kinds(c *kube.Client, scope Scope) []kind {
	progress := []kind{
		kindOf("nodes", c.Core.CoreV1().Nodes(), via(fleet.NewNode, (*fleet.Fleet).SetNode),
			func(f *fleet.Fleet, n name, _ types.UID) { f.RemoveNode(n.Name) }),
		into("noderollouts", c.Rollouts, func(f *fleet.Fleet) map[string]*fleet.Rollout { return f.Rollouts }, byName, fleet.NewRollout),
		into("nodeupgrades", c.Upgrades, func(f *fleet.Fleet) map[string]*api.NodeUpgrade { return f.Upgrades }, byName,
			func(u *api.NodeUpgrade) *api.NodeUpgrade { return u }),
	}
	if scope == Progress {
		return progress
	}
	machines := into("machines", machineSource{c}, func(f *fleet.Fleet) map[name]fleet.Machine { return f.Machines }, byFullName,
		func(m *metav1.PartialObjectMetadata) fleet.Machine {
			return fleet.NewMachine(nameOf(m), m.ResourceVersion, m.Annotations)
		})
	machines.optional, machines.forgiven = true, true
	return slices.Concat(progress, workloadKinds(c), storageKinds(c), steeringKinds(c), []kind{machines})
}

func steeringKinds(c *kube.Client) []kind {
	policies := into("rolloutpolicies", c.Policies, func(f *fleet.Fleet) map[string]api.RolloutPolicySpec { return f.Policies }, byName,
		func(p *api.RolloutPolicy) api.RolloutPolicySpec { return p.Spec })
	policies.optional = true
	kinds := []kind{policies, kindOf("daemonsets", c.Core.AppsV1().DaemonSets(""), func(set *appsv1.DaemonSet) setter {
		n, locks := nameOf(set), fleet.KuredLocks(set.Annotations)
		return func(f *fleet.Fleet) {
			if f.Locks[n] = locks; len(locks) == 0 {
				delete(f.Locks, n)
			}
		}
	}, func(f *fleet.Fleet, n name, _ types.UID) { delete(f.Locks, n) })}
	for _, convention := range fleet.Conventions() {
		leases := into("leases", c.Core.CoordinationV1().Leases(convention.Namespace), func(f *fleet.Fleet) map[name]fleet.Lease { return f.Leases }, byFullName, convention.NewLease)
		leases.namespace = convention.Namespace
		kinds = append(kinds, leases)
	}
	return kinds
}

func workloadKinds(c *kube.Client) []kind {
	core, apps := c.Core.CoreV1(), c.Core.AppsV1()
	controllers := func(f *fleet.Fleet) map[types.UID]fleet.Controller { return f.Controllers }
	return []kind{
		kindOf("pods", core.Pods(""), via(fleet.NewPod, (*fleet.Fleet).SetPod),
			func(f *fleet.Fleet, n name, _ types.UID) { f.RemovePod(n) }),
		kindOf("poddisruptionbudgets", c.Core.PolicyV1().PodDisruptionBudgets(""), via[*policyv1.PodDisruptionBudget](fleet.NewBudget, (*fleet.Fleet).SetBudget),
			func(f *fleet.Fleet, n name, _ types.UID) { f.RemoveBudget(n) }),
		into("namespaces", core.Namespaces(), func(f *fleet.Fleet) map[string]fleet.Namespace { return f.Namespaces }, byName,
			func(ns *corev1.Namespace) fleet.Namespace {
				return fleet.Namespace{UID: ns.UID, Labels: ns.Labels, Terminating: ns.DeletionTimestamp != nil}
			}),
		into("replicasets", apps.ReplicaSets(""), controllers, byUID,
			func(rs *appsv1.ReplicaSet) fleet.Controller { return fleet.NewController(rs, rs.Spec.Replicas) }),
		into("statefulsets", apps.StatefulSets(""), controllers, byUID,
			func(set *appsv1.StatefulSet) fleet.Controller { return fleet.NewController(set, set.Spec.Replicas) }),
	}
}

func storageKinds(c *kube.Client) []kind {
	core, storage := c.Core.CoreV1(), c.Core.StorageV1()
	return []kind{
		into("persistentvolumes", core.PersistentVolumes(), func(f *fleet.Fleet) map[string]*fleet.Volume { return f.Volumes }, byName, fleet.NewVolume),
		into("persistentvolumeclaims", core.PersistentVolumeClaims(""), func(f *fleet.Fleet) map[name]string { return f.Bindings }, byFullName,
			func(pvc *corev1.PersistentVolumeClaim) string { return pvc.Spec.VolumeName }),
		into("volumeattachments", storage.VolumeAttachments(), func(f *fleet.Fleet) map[string]fleet.Attachment { return f.Attachments }, byName,
			func(va *storagev1.VolumeAttachment) fleet.Attachment {
				a := fleet.Attachment{Name: va.Name, Node: va.Spec.NodeName}
				if volume := va.Spec.Source.PersistentVolumeName; volume != nil {
					a.Volume = *volume
				}
				return a
			}),
		into("csinodes", storage.CSINodes(), func(f *fleet.Fleet) map[string][]string { return f.Drivers }, byName,
			func(n *storagev1.CSINode) (drivers []string) {
				for _, d := range n.Spec.Drivers {
					drivers = append(drivers, d.Name)
				}
				return drivers
			}),
	}
}

// machineSource looks Cluster API up on each call, since it may come or go.
type machineSource struct{ client *kube.Client }

func (s machineSource) List(ctx context.Context, o metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	machines, err := s.client.Machines(ctx)
	if err != nil {
		return nil, err
	}
	return machines.List(ctx, o)
}

func (s machineSource) Watch(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
	machines, err := s.client.Machines(ctx)
	if err != nil {
		return nil, err
	}
	return machines.Watch(ctx, o)
}
