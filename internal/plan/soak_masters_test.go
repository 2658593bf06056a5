package plan_test

import (
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// What the seeds with a control plane should come across.
const (
	withMasters    fault = "a control plane"
	withKubeadm    fault = "a controlPlane step"
	splitRoles     fault = "split control-plane roles"
	masterRestarts fault = "restart of a control-plane node"
	masterRemoved  fault = "removal of a control-plane node"
	quorumAtStake  fault = "wait for etcd's quorum"
)

var controlPlaneSizes = map[int]fault{1: "one control-plane node", 3: "three control-plane nodes", 5: "five control-plane nodes"}

var masterMeddlings = []meddling{
	{"failing member of etcd", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool { return w.sicken(fleet.Etcd) }},
	{"failing API server", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool { return w.sicken(fleet.APIServer) }},
	{"dying control-plane node", func(w *storm, _ *fleet.Node, r *fleet.Rollout) bool {
		n := w.someMaster()
		return n != nil && w.kill(n, r)
	}},
	{"failing /readyz", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool {
		w.unready = w.now
		w.forAWhile(func() { w.unready = never })
		return true
	}},
	{"failing controlPlane step", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool {
		code := pick[int32](w.world, 1, api.ExitRetry)
		return w.has(withKubeadm) && w.spoil(func(m *machine, bad bool) { m.passExit = map[bool]int32{true: code}[bad] })
	}},
}

// raiseControlPlane makes one, three or five of the nodes the control plane.
func (w *storm) raiseControlPlane() {
	nodes := slices.Clone(w.fleet.Nodes())
	size := pick(w.world, slices.DeleteFunc([]int{1, 3, 3, 3, 5, 5}, func(size int) bool { return size > len(nodes) })...)
	var names []string
	for _, i := range w.random.Perm(len(nodes))[:size] {
		names = append(names, nodes[i].Name)
	}
	w.note(controlPlaneSizes[size])
	if size > 1 && w.oneIn(3) {
		w.note(splitRoles)
		server, member := []fleet.ComponentName{fleet.APIServer}, []fleet.ComponentName{fleet.Etcd}
		w.roles = map[string][]fleet.ComponentName{names[0]: server, names[1]: member}
		for _, name := range names[2:] {
			w.roles[name] = pick(w.world, server, member, member, slices.Concat(server, member))
		}
	}
	w.log("the control plane is %v %v", names, w.roles)
	w.masters(names...)
}

// forMasters gives a rollout the provider that can replace a control plane, or at times the steps that upgrade Kubernetes.
func (w *storm) forMasters(r *api.NodeRollout) {
	if r.Spec.Replace != nil {
		r.Spec.Replace.Provider = api.ProviderCommand
	} else if !w.has(withReboots) && w.oneIn(2) {
		w.note(withKubeadm)
		kubeadm(r)
	}
}

// succeedMaster makes a new node part of the control plane if the one that it is modelled on was.
func (w *storm) succeedMaster(n *fleet.Node) {
	if !w.wasMaster[w.cloud.like[n.Name]] {
		return
	}
	m := w.machines[n.Name]
	if w.has(splitRoles) {
		w.roles[n.Name] = w.rolesOf(w.cloud.like[n.Name])
	}
	w.giveRoles(n)
	m.up, m.learner = w.now.Add(restartTime), true
	w.startComponents(n.Name, newKubernetes)
	w.after(restartTime, func() { w.showComponents(n.Name) })
}

func (w *storm) someMaster() *fleet.Node {
	nodes := slices.DeleteFunc(slices.Clone(w.fleet.Nodes()), func(n *fleet.Node) bool { return !n.ControlPlane() || w.machines[n.Name] == nil })
	if len(nodes) == 0 {
		return nil
	}
	return pick(w.world, nodes...)
}

// sicken stops a component on some node. Its pod reads Ready for a while yet.
func (w *storm) sicken(name fleet.ComponentName) bool {
	n := w.someMaster()
	if n == nil || slices.Contains(w.machines[n.Name].sick, name) || !slices.Contains(w.rolesOf(n.Name), name) {
		return false
	}
	m := w.machines[n.Name]
	m.sick, w.unlucky = append(m.sick, name), true
	w.log("%s fails on %s", name, n.Name)
	w.after(w.within(statusLag), func() { w.showComponents(n.Name) })
	w.forAWhile(func() {
		m.sick = slices.DeleteFunc(m.sick, func(other fleet.ComponentName) bool { return other == name })
		w.showComponents(n.Name)
	})
	return true
}

// freeControlPlane is the remedy for a last node that cannot go, and for API servers that no rollout upgrades.
func (w *storm) freeControlPlane(r *fleet.Rollout) {
	if !w.has(withMasters) {
		return
	}
	masters := slices.DeleteFunc(slices.Clone(w.fleet.Nodes()), func(n *fleet.Node) bool { return !n.ControlPlane() })
	var sole []*fleet.Node
	for _, name := range []fleet.ComponentName{fleet.APIServer, fleet.Etcd} {
		if bearers := slices.DeleteFunc(slices.Clone(masters), func(n *fleet.Node) bool { return !slices.Contains(w.rolesOf(n.Name), name) }); len(bearers) == 1 {
			sole = append(sole, bearers[0])
		}
	}
	if len(sole) > 0 && r.UsesProvider() && r.MaxSurge(1) == 0 && len(w.fleet.Unsettled()) == 0 {
		w.editSpec(r.Name, func(spec *api.NodeRolloutSpec) { spec.MaxSurge, spec.Replace.KeepName = upTo(1), false })
	}
	if slices.ContainsFunc(sole, (*fleet.Node).Claimed) && r.UsesProvider() && waitsFor(r, api.ReasonControlPlane) {
		name := "master" + w.next()
		w.join(name)
		w.editNode(name, func(n *fleet.Node) { w.furnish(n); n.Reports.KubeletVersion = newKubernetes })
		w.machines[name].version = w.target
		w.log("somebody: %s joins the control plane", name)
		w.editNode(name, w.giveRoles)
		w.startComponents(name, newKubernetes)
	}
	for _, n := range masters {
		pool := w.fleet.Rollouts["pool"]
		if passed := w.has(withKubeadm) && pool != nil && pool.Selects(n); r.Want.KubeletVersion != "" && !passed {
			w.upgradeServer(n.Name)
		}
	}
}
