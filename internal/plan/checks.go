package plan

import (
	"cmp"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// check returns what the preflight checks last said, and asks for them again if that is due.
// It also reports whether that is recent and whole enough for a node to start on.
func (p *pass) check(pl *pool) (fleet.Check, bool) {
	c := p.Pending.Checks[pl.UID]
	if p.Pending.Engine.Explains {
		return c, true
	}
	if pl.checkTag == "" {
		pl.checkTag = p.Fleet.CheckTag(pl.Rollout)
		pl.checkDue = c.Tag != pl.checkTag || c.Policies != p.Policies || p.Clock.Reached(c.Due)
		if pl.warnings = append(pl.warnings, c.Gaps...); c.Partial && c.Fault != "" {
			pl.trouble = &api.Wait{Reason: api.ReasonPreflight, Message: "the checks cannot be completed: " + c.Fault, Remedy: "Remove the cause. Refit keeps trying."}
		}
		if pl.unchecked = c.Tag != pl.checkTag || c.Partial; pl.checkDue && pl.executes {
			p.out.Checks = append(p.out.Checks, pl.Rollout)
		}
	}
	return c, !pl.checkDue && !pl.unchecked
}

// blocker is the finding that holds a member. That of an earlier spec stands until the checks have been made again.
func (p *pass) blocker(m *member) (hope, *api.Wait) {
	c, _ := p.check(m.pool)
	if c.Spared[m.node.Name] && m.pool.executes && !p.Pending.Engine.Explains {
		// It was held or current when the checks were made, so they say nothing of it.
		if !m.pool.checkDue {
			m.pool.checkDue, p.out.Checks = true, append(p.out.Checks, m.pool.Rollout)
		}
		return moving, checking()
	}
	wait := cmp.Or(c.Pool, c.Nodes[m.node.Name])
	m.pool.unsettled = m.pool.unsettled || (wait != nil && m.pool.unchecked)
	return blocked, wait
}

// cleared reports whether a node or a machine of the pool may be touched: the checks are fresh, and the webhooks relaxed.
func (p *pass) cleared(pl *pool) bool {
	_, fresh := p.check(pl)
	// Relaxing makes the checks due again, and the webhooks must stay relaxed meanwhile.
	return !pl.unchecked && p.relaxed(pl) && fresh
}

func checking() *api.Wait {
	return &api.Wait{Reason: api.ReasonPreflight, Message: "the checks are being made"}
}
