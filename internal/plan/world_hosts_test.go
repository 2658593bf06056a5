package plan_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
)

const (
	passTime = 20 * time.Second
	// statusLag is how long after a boot the pods still read as before, and restartTime how long they are unready then.
	statusLag, restartTime = 3 * time.Second, 10 * time.Second

	oldKubernetes, newKubernetes = "v1.33.4", "v1.34.3"

	controlPlaneLabel, etcdLabel = "node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/etcd"
)

func component(name fleet.ComponentName, node string) types.NamespacedName {
	return types.NamespacedName{Namespace: "kube-system", Name: string(name) + "-" + node}
}

// masters makes these nodes the control plane, and gives all the old kubelet.
func (w *world) masters(names ...string) {
	for _, n := range w.fleet.Nodes() {
		w.editNode(n.Name, func(n *fleet.Node) { n.Reports.KubeletVersion = oldKubernetes })
	}
	for _, node := range names {
		w.editNode(node, w.giveRoles)
		w.startComponents(node, oldKubernetes)
	}
}

// rolesOf returns the components of a control-plane node.
func (w *world) rolesOf(node string) []fleet.ComponentName {
	if roles, split := w.roles[node]; split {
		return roles
	}
	return []fleet.ComponentName{fleet.APIServer, fleet.Etcd}
}

// giveRoles labels a control-plane node. Only where the roles are split is there a label for etcd.
func (w *world) giveRoles(n *fleet.Node) {
	n.Labels = maps.Clone(n.Labels)
	for _, name := range w.rolesOf(n.Name) {
		if name == fleet.APIServer {
			n.Labels[controlPlaneLabel] = ""
		} else if len(w.roles) > 0 {
			n.Labels[etcdLabel] = ""
		}
	}
}

func (w *world) startComponents(node, version string) {
	w.wasMaster[node] = true
	for _, name := range w.rolesOf(node) {
		w.setPod(&fleet.Pod{UID: types.UID(w.next()), NamespacedName: component(name, node), Node: node, Mirror: true, Phase: corev1.PodRunning,
			Ready: w.serves(node, name), Changed: w.now, Containers: w.next(), Component: fleet.Component{Name: name, Version: version}})
	}
}

// showComponents is a kubelet's report on its static pods.
func (w *world) showComponents(node string) {
	for _, p := range slices.Clone(w.fleet.PodsOn(node)) {
		if m := w.machines[node]; p.Mirror && m != nil && !m.away && !m.byHand && !m.dead && p.Ready != w.runs(p) {
			w.log("%s is ready: %t", p.Name, !p.Ready)
			w.editPod(p.NamespacedName, func(p *fleet.Pod) { p.Ready, p.Changed = !p.Ready, w.now })
		}
	}
}

func (w *world) upgradeServer(node string) {
	if p := w.fleet.Pod(component(fleet.APIServer, node)); p != nil && p.Component.Version != newKubernetes {
		w.editPod(p.NamespacedName, func(p *fleet.Pod) { p.Component.Version = newKubernetes })
	}
}

func kubeadm(r *api.NodeRollout) {
	r.Spec.Target.Versions, r.Spec.InPlace.Steps.ControlPlane = api.Versions{KubeletVersion: newKubernetes}, "components"
}

// pass plays the controlPlane step. A host drops a repeat.
func (w *world) pass(n *fleet.Node, s plan.Step) int32 {
	entry := n.Name
	if slices.Contains(s.Env, "REFIT_FIRST=true") {
		entry += "*"
	}
	if len(w.passes) == 0 || w.passes[len(w.passes)-1] != entry {
		w.passes = append(w.passes, entry)
	}
	m := w.machines[n.Name]
	if !slices.Contains(m.passed, s.ID) {
		w.log("refit: the controlPlane step runs on %s", entry)
		w.judgePass(n.Name)
		m.passed, m.passing = append(m.passed, s.ID), passing{w.now.Add(passTime), s.Key, w.pending}
	}
	// It replaces the pods halfway, whether or not it fails later.
	w.after(passTime/2, func() { w.upgradeServer(n.Name) })
	return m.passExit
}

func (w *world) requirePasses(want string) {
	w.t.Helper()
	if got := strings.Join(w.passes, " "); got != want {
		w.t.Errorf("the components were upgraded on %q, want %q, with a star for the first", got, want)
	}
}

// restartContainers plays what a reboot does to the pods that have stayed.
func (w *world) restartContainers(node string) {
	for _, p := range w.fleet.PodsOn(node) {
		w.after(statusLag, func() {
			w.editPod(p.NamespacedName, func(p *fleet.Pod) { p.Ready, p.Changed, p.Containers = false, w.now, w.next() })
		})
		w.after(statusLag+restartTime, func() {
			w.editPod(p.NamespacedName, func(p *fleet.Pod) { p.Ready, p.Changed = w.runs(p), w.now })
		})
	}
}

// trulyDown counts the machines whose pods do not serve, whatever their status says.
func (w *world) trulyDown() func() int {
	until := map[string]time.Time{}
	return func() (down int) {
		for name, m := range w.machines {
			if m.away {
				until[name] = time.Time{}
			} else if at, was := until[name]; was && at.IsZero() {
				until[name] = w.now.Add(statusLag + restartTime)
			}
			if m.away || w.now.Before(until[name]) {
				down++
			}
		}
		return down
	}
}
