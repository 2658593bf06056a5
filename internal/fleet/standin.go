package fleet

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
)

// StandsIn returns the workload for which the pod is a stand-in, or "".
func (p *Pod) StandsIn() types.UID {
	if p.Owner.UID != "" {
		return ""
	}
	return types.UID(p.Labels[api.LabelStandIn])
}

// StandInName names the one stand-in that a pod's workload can have, so that creating it twice creates it once.
func (f *Fleet) StandInName(p *Pod) types.NamespacedName {
	w := f.WorkloadOf(p)
	name := []rune(w.Name)
	for len(name) > 40 || (len(name) > 1 && slices.Contains([]rune(".-"), name[len(name)-1])) {
		name = name[:len(name)-1]
	}
	return types.NamespacedName{Namespace: p.Namespace, Name: string(name) + "-stand-in-" + Digest(string(w.UID))[:8]}
}

// StandIns returns all stand-ins, by name.
func (f *Fleet) StandIns() []*Pod { return slices.SortedFunc(maps.Values(f.standIns), ComparePods) }

// StandInsOf returns those of a rollout that have yet to be evicted.
func (f *Fleet) StandInsOf(rollout string) []*Pod {
	return slices.DeleteFunc(f.StandIns(), func(p *Pod) bool { return p.Terminating() || p.Labels[api.LabelRollout] != rollout })
}

// Duplicable reports whether a second copy of a pod can run beside it: its Deployment does
// that in its own updates, and the pod has no volume that only one node may be able to attach.
func (f *Fleet) Duplicable(p *Pod) bool {
	return f.Controllers[p.Owner.UID].Surges && f.WorkloadOf(p).Kind == "Deployment" && len(p.Claims) == 0 && !p.ToleratesCordon()
}

// surges reads what a Deployment notes on its ReplicaSets. The two numbers are equal
// under the strategy Recreate, and with a maxSurge of 0.
func surges(annotations map[string]string) bool {
	desired, errDesired := strconv.Atoi(annotations["deployment.kubernetes.io/desired-replicas"])
	most, errMost := strconv.Atoi(annotations["deployment.kubernetes.io/max-replicas"])
	return errDesired == nil && errMost == nil && most > desired
}
