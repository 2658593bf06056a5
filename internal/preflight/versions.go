package preflight

import (
	"fmt"
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
)

// targetMinor is the minor version of Kubernetes that a rollout aims at, or 0.
func targetMinor(r *fleet.Rollout) int {
	minor, _ := fleet.Minor(r.Want.KubeletVersion)
	return minor
}

// controlPlane is where the API server's minor version stands. Each is 0 if it is not known.
type controlPlane struct {
	// now is the present one, before the one when the rollout's turn comes, and after the one when it is done.
	now, before, after int
}

func (r *run) controlPlane() (c controlPlane) {
	// The server that answers may be the newest of several.
	for _, n := range r.Fleet.Nodes() {
		if minor, known := r.Fleet.ServerMinor(n); known && (c.now == 0 || minor < c.now) {
			c.now = minor
		}
	}
	if c.now == 0 {
		c.now, _ = fleet.Minor(r.Server)
	}
	c.before = c.now
	for _, earlier := range r.Fleet.Predecessors(r.Rollout) {
		if r.upgradesServers(earlier) {
			c.before = max(c.before, targetMinor(earlier))
		}
	}
	if next, _ := fleet.Minor(r.NextServer); r.upgradesServers(r.Rollout) {
		c.after = max(c.before, targetMinor(r.Rollout), next)
	} else {
		c.after = max(c.before, next)
	}
	return c
}

// behind reports whether a rollout has yet to take a control-plane node to its minor version.
func behind(n *fleet.Node, r *fleet.Rollout) bool {
	minor, _ := fleet.Minor(n.Reports.KubeletVersion)
	return n.ControlPlane() && r.Selects(n) && (minor < targetMinor(r) || n.Claim != nil)
}

// upgradesServers reports whether a rollout has yet to take an API server to its minor version.
func (r *run) upgradesServers(rollout *fleet.Rollout) bool {
	return slices.ContainsFunc(r.Fleet.Nodes(), func(n *fleet.Node) bool { return behind(n, rollout) && !r.etcdOnly(n) })
}

// etcdOnly reports whether a node is of the control plane and has no API server.
func (r *run) etcdOnly(n *fleet.Node) bool {
	return n.ControlPlane() && !n.HasRole(fleet.APIServer) && r.Fleet.Component(n, fleet.APIServer) == nil
}

// newestKubelet is the newest minor version for a node. Rancher upgrades the etcd nodes of k3s and RKE2 before the API servers.
func (r *run) newestKubelet(n *fleet.Node, server int) int {
	if r.etcdOnly(n) {
		return server + 1
	}
	return server
}

// versions holds the rollout to Kubernetes' policy on version skew.
func (r *run) versions() {
	r.downgrades()
	server, target, object := r.controlPlane(), targetMinor(r.Rollout), "noderollout "+r.Rollout.Name
	if server.now == 0 {
		r.unchecked("apiserver", "the API server's version is not known, so the skew of kubelets and removed APIs could not be checked", "Add the output of kubectl version -o yaml to the dump.")
		return
	}
	r.presentSkew(server.now)
	pool := func(id api.FindingID, fix, format string, args ...any) {
		r.add(Finding{ID: id, Severity: Blocker, Object: object, WholePool: true, Message: fmt.Sprintf(format, args...), Fix: fix})
	}
	if server.after > server.before+1 {
		pool(api.FindingSkippedMinor, fmt.Sprintf("Go to 1.%d first.", server.before+1), "the control plane would go from 1.%d to 1.%d, and must not skip a minor version", server.before, server.after)
	}
	if server.after > server.before {
		r.stranded(server.after)
	}
	switch {
	case target == 0 || len(r.Due) == 0:
	case slices.ContainsFunc(r.Fleet.Nodes(), func(n *fleet.Node) bool { return r.Rollout.Selects(n) && target > r.newestKubelet(n, server.after) }):
		pool(api.FindingKubeletSkew, "Upgrade the control plane first, or name its rollout under after.", "the target's kubelet 1.%d would be newer than the API server, which is 1.%d", target, server.after)
	case target < server.after-fleet.MaxKubeletSkew:
		// For kubelets that are too old already, it is still a step forward.
		worse := slices.ContainsFunc(r.Due, func(c *plan.Candidate) bool { return c.Downgrade != "" })
		r.add(Finding{ID: api.FindingKubeletSkew, Severity: blockerIf(worse), Object: object, WholePool: worse, Fix: "Raise the target.",
			Message: fmt.Sprintf("the target's kubelet 1.%d is older than an API server of 1.%d supports", target, server.after)})
	default:
		r.steps(target)
	}
}

// steps looks at each node's own way to the target.
func (r *run) steps(target int) {
	leads := slices.ContainsFunc(r.Fleet.Nodes(), func(n *fleet.Node) bool { return behind(n, r.Rollout) })
	for _, c := range r.Due {
		minor, known := fleet.Minor(c.Reports.KubeletVersion)
		if known && r.etcdOnly(c.Node) && target > minor+1 {
			r.add(Finding{ID: api.FindingSkippedMinor, Severity: Blocker, Object: "noderollout " + r.Rollout.Name, WholePool: true,
				Message: fmt.Sprintf("etcd's nodes would go from 1.%d to 1.%d, and must not skip a minor version", minor, target),
				Fix:     fmt.Sprintf("Go to 1.%d first.", minor+1)})
		}
		if known && !c.ControlPlane() && target > minor+1 {
			r.addAt(c, Finding{ID: api.FindingSkippedMinor, Severity: Warning, Object: "noderollout " + r.Rollout.Name,
				Message: fmt.Sprintf("kubelets would go from 1.%d to 1.%d in one step, which Kubernetes allows on a drained node and kubeadm does not support", minor, target),
				Fix:     "Go one minor version at a time, unless your way of installing nodes supports more."})
		}
		// The same rollout may have upgraded one API server of several, so its own nodes decide.
		if !c.ControlPlane() && minor < target && leads {
			r.addAt(c, Finding{ID: api.FindingKubeletSkew, Severity: Info, Object: "noderollout " + r.Rollout.Name, passing: true,
				Message: fmt.Sprintf("workers wait until the control-plane nodes are at 1.%d, since no kubelet may be newer than an API server", target),
				Fix:     "Nothing, unless a control-plane node is held or has failed."})
		}
	}
}

func (r *run) presentSkew(server int) {
	for _, n := range r.Fleet.Nodes() {
		if minor, known := fleet.Minor(n.Reports.KubeletVersion); known && r.Rollout.Selects(n) && (minor > r.newestKubelet(n, server) || minor < server-fleet.MaxKubeletSkew) {
			r.add(Finding{ID: api.FindingKubeletSkew, Severity: Warning, Object: "apiserver", Nodes: []string{n.Name},
				Message: fmt.Sprintf("kubelets of 1.%d are outside what the API server's 1.%d supports", minor, server),
				Fix:     fmt.Sprintf("Bring them to a version from 1.%d to 1.%d.", server-fleet.MaxKubeletSkew, server)})
		}
	}
}

// stranded finds the kubelets that a control plane of this minor version would leave behind.
func (r *run) stranded(server int) {
	oldest := server - fleet.MaxKubeletSkew
	for _, n := range r.Fleet.Nodes() {
		minor, known := fleet.Minor(n.Reports.KubeletVersion)
		if !known || minor >= oldest || (n.ControlPlane() && r.candidate(n.Name) != nil) || slices.ContainsFunc(r.Fleet.Predecessors(r.Rollout), func(earlier *fleet.Rollout) bool {
			return earlier.Selects(n) && targetMinor(earlier) >= oldest && earlier.HoldOn(n, r.Clock) == nil
		}) {
			continue
		}
		f := Finding{ID: api.FindingStrandedNode, Severity: Blocker, Object: n.Ref(), WholePool: true, Fix: fmt.Sprintf("Upgrade the node to at least 1.%d first.", oldest),
			Message: fmt.Sprintf("its kubelet is 1.%d, and a control plane of 1.%d supports none older than 1.%d", minor, server, oldest)}
		if hold := n.Hold(r.Clock); hold != nil {
			f.Message += "; " + hold.Message
		}
		r.add(f)
	}
}

func (r *run) downgrades() {
	for _, e := range r.Excluded {
		if e.Reason == api.ReasonNewerThanTarget {
			f := fromWait(api.FindingDowngrade, Blocker, "noderollout "+r.Rollout.Name, e.Wait)
			f.Nodes, f.Firm = []string{e.Node.Name}, true
			r.add(f)
		}
	}
	for _, c := range r.Due {
		if c.Downgrade != "" {
			r.addAt(c, r.allowedDowngrade(c))
		}
	}
}

func (r *run) allowedDowngrade(c *plan.Candidate) Finding {
	f := Finding{ID: api.FindingDowngrade, Severity: Warning, Object: "noderollout " + r.Rollout.Name,
		Message: "nodes will be downgraded: " + c.Downgrade, Fix: "If that is not meant, remove target.allowDowngrade."}
	if minor, _ := fleet.Minor(c.Reports.KubeletVersion); c.ControlPlane() && targetMinor(r.Rollout) > 0 && targetMinor(r.Rollout) < minor {
		f.Severity, f.Message = Blocker, "control-plane nodes would go to an older minor version, which Kubernetes does not support: "+c.Downgrade
		f.Fix = "Restore the control plane from a backup instead."
	}
	return f
}
