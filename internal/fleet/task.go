package fleet

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
)

// Values are what scripts, requests and Jobs are told. Those that do not apply are empty.
type Values struct {
	Rollout         string `json:"rollout"`
	Node            string `json:"node,omitempty"`
	Address         string `json:"address,omitempty"`
	Zone            string `json:"zone,omitempty"`
	Version         string `json:"version,omitempty"`
	PreviousVersion string `json:"previousVersion,omitempty"`
	BootID          string `json:"bootID,omitempty"`
	RequestID       string `json:"requestID,omitempty"`
	// The rest is for hooks.
	Hook    api.HookPoint `json:"hook,omitempty"`
	Outcome string        `json:"outcome,omitempty"`
	NewNode string        `json:"newNode,omitempty"`
}

// Variable is one of the Values under its name in the environment.
type Variable struct{ Name, Value string }

// Variables lists the values.
func (v *Values) Variables() []Variable {
	return []Variable{
		{"REFIT_ROLLOUT", v.Rollout}, {"REFIT_NODE", v.Node}, {"REFIT_ADDRESS", v.Address}, {"REFIT_ZONE", v.Zone},
		{"REFIT_VERSION", v.Version}, {"REFIT_PREVIOUS_VERSION", v.PreviousVersion}, {"REFIT_BOOT_ID", v.BootID},
		{"REFIT_REQUEST_ID", v.RequestID}, {"REFIT_HOOK", string(v.Hook)}, {"REFIT_OUTCOME", v.Outcome}, {"REFIT_NEW_NODE", v.NewNode},
	}
}

// Env lists the values as KEY=value.
func (v *Values) Env() []string {
	var env []string
	for _, variable := range v.Variables() {
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

// AttemptValues describes an attempt, without a request ID. The node is nil if it is gone.
func AttemptValues(spec api.NodeUpgradeSpec, from api.Facts, n *Node) Values {
	v := Values{
		Rollout: spec.Rollout, Node: spec.Node,
		Version: Headline(spec.Target, spec.Target), PreviousVersion: Headline(from, spec.Target),
	}
	if spec.Rollback != "" {
		// They mean the same in all steps of a revision: a rollback goes to the previous version.
		v.Version, v.PreviousVersion = v.PreviousVersion, v.Version
	}
	if n != nil {
		v.Node, v.Address, v.Zone, v.BootID = n.Name, n.Address, n.Labels[corev1.LabelTopologyZone], n.BootID
	}
	return v
}

// Task asks to run a hook or to read a gate.
type Task struct {
	Key TaskKey
	Tag string
	// One of Hook and Gate is set.
	Hook    *api.Hook
	Gate    *api.Gate
	Values  Values
	Timeout time.Duration
	// Route leads to the node, if there is one. A script has its own transport.
	Route Route
	// Try counts the runs with this tag that have not passed.
	Try int
}

// TaskKey identifies tasks that never run side by side.
type TaskKey struct {
	Rollout types.UID
	// Subject is a node's UID, or the stem of its hooks' request IDs. It is empty for the whole rollout.
	Subject string
	// Gate is empty for hooks.
	Gate api.Name
}

// Result is how a task has ended.
type Result int

// The results.
const (
	// Unreadable means that a gate gave no answer, or that a hook asks for a retry.
	Unreadable Result = iota
	Passed
	Failed
)

// Finding is a Result in words.
type Finding struct {
	Result  Result
	Message string
}

// TaskRun is what is known of the tasks with one key.
type TaskRun struct {
	Running bool
	// Tag says what the last Finding was good for. That run lasted from Started to Ended.
	Tag            string
	Started, Ended time.Time
	Finding
	// Misses counts the runs in a row with that tag that have not passed, and Failures those that have Failed.
	Misses, Failures int
}

// Finish records a finding.
func (r TaskRun) Finish(tag string, f Finding, started, ended time.Time) TaskRun {
	next := TaskRun{Tag: tag, Started: started, Ended: ended, Finding: Finding{f.Result, Text(f.Message, 500)}}
	if r.Tag != tag {
		r = TaskRun{}
	}
	if f.Result != Passed {
		next.Misses, next.Failures = r.Misses+1, r.Failures
	}
	if f.Result == Failed {
		next.Failures++
	}
	return next
}
