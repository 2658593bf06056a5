package engine

import (
	"time"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/task"
)

// maxChecks bounds the gates that are read at once.
const maxChecks = 32

// runTask runs a hook or reads a gate. These end with the engine, and the next one repeats them.
func (e *engine) runTask(t *fleet.Task) {
	run, check := e.pending.Tasks[t.Key], 0
	if t.Gate != nil {
		check = 1
	}
	if run.Running || e.checks+check > maxChecks {
		return
	}
	run.Running = true
	e.pending.Tasks[t.Key], e.checks = run, e.checks+check
	started := time.Now()
	e.acts.Go(func() {
		finding := task.Runner{Cluster: e.Client.Core, Transport: e.Transport}.Run(e.acting, t)
		ended := time.Now()
		e.inbox.post(func() {
			e.checks -= check
			if t.Hook != nil && finding.Result != fleet.Passed {
				e.Log.Warn("a hook did not succeed", "rollout", t.Values.Rollout, "node", t.Values.Node, "point", t.Values.Hook, "hook", t.Hook.Name, "error", fleet.Text(finding.Message, 500))
			}
			e.pending.Tasks[t.Key] = e.pending.Tasks[t.Key].Finish(t.Tag, finding, started, ended)
		})
	})
}
