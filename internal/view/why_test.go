package view_test

import (
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/plan"
)

func TestTheStatusGivesANodeOnlyItsOwnWait(t *testing.T) {
	type groups = []api.WaitGroup
	// A sample leaves n1 out.
	sample := func(reason api.Reason, object string) api.WaitGroup {
		return api.WaitGroup{Wait: api.Wait{Reason: reason, Object: object}, Count: 20, Nodes: []string{"a", "b", "c", "d", "e"}}
	}
	only := func(node string, reason api.Reason) api.WaitGroup {
		return api.WaitGroup{Wait: api.Wait{Reason: reason}, Count: 1, Nodes: []string{node}}
	}
	gate, provider := sample(api.ReasonGate, "gate errors"), sample(api.ReasonProviderError, "provider Karpenter")
	for name, c := range map[string]struct {
		state  api.NodeState
		own    api.Wait
		status groups
		want   api.Reason
	}{
		"held":                           {api.NodeHeld, api.Wait{Reason: api.ReasonHeld}, groups{provider}, api.ReasonHeld},
		"held and named":                 {api.NodeHeld, api.Wait{Reason: api.ReasonHeld}, groups{only("n1", api.ReasonProviderError)}, api.ReasonHeld},
		"failed":                         {api.NodeFailed, api.Wait{Reason: api.ReasonStepFailed}, groups{provider}, api.ReasonStepFailed},
		"current in this rollout":        {api.NodeCurrent, api.Wait{}, groups{gate, provider, sample(api.ReasonPreflight, "")}, ""},
		"a budget":                       {api.NodeOutdated, api.Wait{Reason: api.ReasonBudgetExhausted}, groups{gate, provider}, api.ReasonBudgetExhausted},
		"no slot while others are gated": {api.NodeOutdated, api.Wait{Reason: api.ReasonNoSlot}, groups{gate}, api.ReasonNoSlot},
		"another node's provider error":  {api.NodeOutdated, api.Wait{Reason: api.ReasonNoSurge}, groups{only("n2", api.ReasonProviderError)}, api.ReasonNoSurge},
		"named in a later group":         {api.NodeOutdated, api.Wait{}, groups{gate, only("n1", api.ReasonHookFailed)}, api.ReasonHookFailed},
		"named under another reason":     {api.NodeOutdated, api.Wait{}, groups{gate, only("n1", api.ReasonStaging)}, ""},

		"no cause of its own":         {api.NodeOutdated, api.Wait{}, groups{gate}, api.ReasonGate},
		"its own provider error":      {api.NodeUpgrading, api.Wait{Reason: api.ReasonProvisioning}, groups{only("n1", api.ReasonProviderError)}, api.ReasonProviderError},
		"current, with a hook to run": {api.NodeCurrent, api.Wait{Reason: api.ReasonHook}, groups{only("n1", api.ReasonHookFailed)}, api.ReasonHookFailed},
		"in line for the provider":    {api.NodeOutdated, api.Wait{Reason: api.ReasonNoSurge}, groups{provider}, api.ReasonProviderError},
		"in line behind a blind gate": {api.NodeOutdated, api.Wait{Reason: api.ReasonNoSlot}, groups{sample(api.ReasonGateUnreadable, "gate errors")}, api.ReasonGateUnreadable},
		"a soak whose gate fails":     {api.NodeOutdated, api.Wait{Reason: api.ReasonSoaking}, groups{gate}, api.ReasonGate},
		"a hook that keeps failing":   {api.NodeOutdated, api.Wait{Reason: api.ReasonHook, Object: "hook a"}, groups{sample(api.ReasonHookFailed, "hook a")}, api.ReasonHookFailed},
		"a stale view":                {api.NodeOutdated, api.Wait{Reason: api.ReasonNoSlot}, groups{{Wait: api.Wait{Reason: api.ReasonStaleView}}}, api.ReasonStaleView},
	} {
		t.Run(name, func(t *testing.T) {
			q, _ := inquire(t, &kube.Holder{Command: kube.ControllerCommand, LocalCommands: true}, func(r *api.NodeRollout) {
				r.Status.Phase, r.Status.Waits, r.Status.Nodes.Outdated = api.RolloutProgressing, c.status, 20
			})
			node := q.Fleet.Node("n1")
			// The label sums up all rollouts.
			node.Labels[api.LabelState] = string(api.NodeOutdated)
			q.Decision.Verdicts = []plan.Verdict{{Rollout: "workers", Node: "n1", State: c.state}}
			if c.own.Reason != "" {
				q.Decision.Verdicts[0].Wait = &c.own
			}
			var got api.Reason
			if wait := q.Why(node).Rollouts[0].Wait; wait != nil {
				got = wait.Reason
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
