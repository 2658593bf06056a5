package plan

import (
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

const (
	// rereadEvery is how soon a version that changed without a reboot is noticed.
	rereadEvery = 10 * time.Minute
	// The longest pauses between version steps that fail, on an idle node and on a claimed one.
	idleReadBackoff    = time.Minute
	claimedReadBackoff = 4 * time.Second
)

// readVersions finds where each member stands, and runs the version step where that is due.
func (p *pass) readVersions(pl *pool) {
	type comparison struct {
		standing fleet.Standing
		detail   string
	}
	// A pool has few different versions.
	compared := map[api.Facts]comparison{}
	for _, m := range pl.members {
		c := m.claim()
		wanted := fleet.NeedsStep(pl.Want) || (c != nil && fleet.NeedsStep(c.Target))
		m.reading = p.Read(pl.Rollout, m.node.Node)
		// What has begun has a target of its own.
		begun := m.node.underWay() || m.node.order != nil
		if wanted && pl.executes && (begun || (!pl.Aborted() && !pl.Unresolved())) && !p.Pending.Engine.Explains && pl.CanRead() {
			run := m.reading.Run
			if !m.node.underWay() && (!run.Succeeded() || run.Changed || p.Clock.Reached(run.Ended.Add(rereadEvery))) {
				p.readVersion(m, false)
			}
		} else {
			m.reading.Settled = true
			if wanted && !m.reading.Answered {
				m.reading.Tell(m.stored())
			}
		}
		found, known := compared[m.reading.Have]
		if !known {
			found.standing, found.detail = fleet.Compare(m.reading.Have, pl.Want)
			compared[m.reading.Have] = found
		}
		m.standing, m.detail = found.standing, found.detail
		if p.assess(m); pl.Unresolved() {
			m.standing = fleet.Unread
		}
		if m.standing != fleet.AtTarget && c == nil && !m.node.behind {
			m.node.behind = true
			for _, share := range p.Fleet.LoadOf(m.node.Name).Shares {
				p.outlooks[share.Cover].outdated += int(share.Pods)
			}
		}
	}
}

// stored is what an engine that could run the version step last found.
func (m *member) stored() api.Facts {
	if m.node.Labels[m.pool.RevisionLabel()] == m.pool.Revision {
		return m.pool.Want
	}
	if c := m.claim(); c != nil && c.Applies > 0 {
		return api.Facts{}
	}
	if u := m.latest(); u != nil && !entered(u, api.UpgradeRestarting) {
		return u.Status.From
	}
	return api.Facts{}
}

func (p *pass) readVersion(m *member, urgent bool) {
	limit := idleReadBackoff
	if m.node.underWay() || m.node.order != nil {
		limit = claimedReadBackoff
	}
	last := m.reading.Run
	if m.reading.Settled || p.Pending.Runs[m.key(api.StepVersion)].Running != "" ||
		(last.Misses > 0 && !p.Clock.Reached(last.Ended.Add(fleet.Backoff(last.Misses, limit)))) {
		return
	}
	step := m.step(api.StepVersion, lifecycle.VersionTag(m.pool.Rollout, m.node.Node), "")
	step.Urgent = urgent
	p.out.Steps = append(p.out.Steps, step)
}

// step prepares a script's run. Values reach it only through the environment. The occasion is that of fleet.RequestID.
func (m *member) step(step api.Step, tag, occasion string) Step {
	n, spec, from := m.node, m.attempt(), m.reading.Have
	if c := m.claim(); c != nil && !c.Phase.Ended() {
		spec, from = c.NodeUpgradeSpec, c.From
	}
	script, timeout := m.pool.Script(step)
	values, key := fleet.AttemptValues(spec, from, n.Node), m.key(step)
	values.RequestID = fleet.RequestID(spec, string(step), occasion)
	s := Step{Key: key, Name: step, Tag: tag, Script: script, Timeout: timeout, Urgent: true, Route: m.pool.RouteTo(n.Node), Env: append(values.Env(), m.pool.StepEnv(step)...)}
	switch step {
	case api.StepVersion:
	case api.StepStage:
		s.ID, s.BootID = values.RequestID+"-"+m.stagedFor(), n.BootID
	case api.StepControlPlane:
		s.ID, s.BootID = values.RequestID, n.BootID
	default:
		s.Key.Step, s.ID, s.BootID = api.StepApply, values.RequestID, m.claim().BootID
	}
	if step == api.StepRollback && !n.Ready {
		// Its kubelet may never have reported the present boot.
		s.BootID = ""
	}
	return s
}
