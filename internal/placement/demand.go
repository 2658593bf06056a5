package placement

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/fleet"
)

// bytesPerMilliCPU weighs memory against CPU as a general-purpose machine has them: 4 GiB a core.
const bytesPerMilliCPU = 4 << 30 / 1000

// demand is what a pod's successor asks of a node, and where the model has put it.
type demand struct {
	pod *fleet.Pod
	*appetite
	ties        []tie
	spreadRules []spreadRule
	// constraints counts the kinds of rule that narrow the pod's choice.
	constraints int
	// doubt says why the model may not be the whole truth about the pod.
	doubt string

	// position is the pod's index in the list of the caller that last lifted it.
	position int
	// at overrides the pod's own node, if moved is set.
	at    spot
	moved bool
}

// demandOf returns the same demand whenever it is given the same pod.
func (m *Model) demandOf(p *fleet.Pod) *demand {
	if d := m.demands[p]; d != nil {
		return d
	}
	d := &demand{pod: p, appetite: m.appetiteOf(p), spreadRules: m.spreadRulesOf(p)}
	d.ties, d.doubt = m.tiesOf(p)
	d.doubt = cmp.Or(d.ownDoubt(), d.doubt)
	for _, narrows := range [...]bool{
		d.selector != nil, len(d.ties) > 0, len(p.Needs.HostPorts) > 0, d.devices,
		len(affinityOf(p)) > 0, len(p.AntiAffinity()) > 0, len(d.spreadRules) > 0,
	} {
		if narrows {
			d.constraints++
		}
	}
	m.demands[p] = d
	return d
}

func foreign(p *fleet.Pod) bool {
	return p.Needs.Scheduler != "" && p.Needs.Scheduler != corev1.DefaultSchedulerName
}

func (d *demand) ownDoubt() string {
	p := d.pod
	if foreign(p) {
		return "it uses the scheduler " + fleet.Text(p.Needs.Scheduler, maxNameLength)
	}
	if p.Needs.DeviceClaims {
		return "it claims devices"
	}
	if d.unmodelled != "" {
		return "it has a toleration with the operator " + fleet.Text(string(d.unmodelled), maxNameLength)
	}
	return ""
}

// hardestFirst orders by constraints, then size. Names settle ties, so that the
// order in which the caller lists the pods has no effect.
func hardestFirst(a, b *demand) int {
	if order := cmp.Or(cmp.Compare(b.constraints, a.constraints), cmp.Compare(b.cpu+b.memory/bytesPerMilliCPU, a.cpu+a.memory/bytesPerMilliCPU)); order != 0 {
		return order
	}
	return fleet.ComparePods(a.pod, b.pod)
}

// dependsOnOthers reports whether placing another pod can make this one fit.
func (d *demand) dependsOnOthers() bool { return len(affinityOf(d.pod)) > 0 || len(d.spreadRules) > 0 }

// outOfReach says why the pod's selector or volumes rule a node out. That holds under any scheduler.
func (d *demand) outOfReach(n *node) obstacle {
	if !d.selector.admits(n) {
		return obstacle{cause: bySelector}
	}
	for _, t := range d.ties {
		if !t.reach.admits(n) {
			return obstacle{byVolume, t.claim}
		}
	}
	return obstacle{}
}

// unsuited says why a node is not for the pod, whatever its state and its pods.
func (d *demand) unsuited(n *node) obstacle {
	if o := d.outOfReach(n); o.blocks() {
		return o
	}
	if key := d.tolerances[n.taintSet].lasting; key != "" {
		return obstacle{byTaint, key}
	}
	if key := d.missingSpreadKey(n); key != "" {
		return obstacle{byLabel, key}
	}
	return obstacle{}
}

// outOfService says why a node does not take the pod for the time being, room aside.
func (d *demand) outOfService(n *node) obstacle {
	if n.closed {
		return obstacle{cause: byCordon}
	}
	return d.absent(n)
}

// absent is the part of outOfService that no trial changes.
func (d *demand) absent(n *node) obstacle {
	switch {
	case n.cordoned && !d.toleratesCordon:
		return obstacle{cause: byCordon}
	case n.down:
		return obstacle{cause: byOutage}
	case d.tolerances[n.taintSet].passing != "":
		return obstacle{byTaint, d.tolerances[n.taintSet].passing}
	}
	return obstacle{}
}
