package manifest

import (
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/task"
	"refit.dev/refit/internal/window"
)

// checkWindows comes before the schema's rules, which word an unknown zone badly.
func checkWindows(spec *api.NodeRolloutSpec, l lines) error {
	for i, w := range spec.Windows {
		if _, fault := window.Parse(w); fault != nil {
			return l.problem(path("spec.windows").Index(i).Field(fault.Field), "%s", fault.Problem)
		}
	}
	return nil
}

// checkSteering finds the faults that a schema cannot.
func checkSteering(r *api.NodeRollout, l lines) error {
	spec := &r.Spec
	if f := spec.Target.Follow; f != nil && f.URL != "" {
		if err := checkEndpoint(api.Endpoint{URL: f.URL, CABundle: f.CABundle}, &fleet.Values{}, "spec.target.follow", l); err != nil {
			return err
		}
	}
	if i := slices.Index(spec.After, r.Name); i >= 0 {
		return l.problem(path("spec.after").Index(i), "is the rollout's own name, so it would wait for itself")
	}
	if t := spec.Topology; t != nil && t.Key != "" {
		if err := checkKey(t.Key, "spec.topology.key", l); err != nil {
			return err
		}
	}
	for _, point := range []api.HookPoint{api.BeforeRollout, api.BeforeDrain, api.BeforeRestart, api.AfterNode, api.AfterRollout} {
		values := exampleValues(point != api.BeforeRollout && point != api.AfterRollout)
		for i, hook := range spec.Hooks.At(point) {
			if hook.HTTP == nil {
				continue
			}
			if err := checkEndpoint(hook.HTTP.Endpoint, values, path("spec.hooks").Field(string(point)).Index(i).Field("http"), l); err != nil {
				return err
			}
		}
	}
	for i := range spec.Verify.Gates {
		if err := checkGate(&spec.Verify.Gates[i], path("spec.verify.gates").Index(i), l); err != nil {
			return err
		}
	}
	return nil
}

func exampleValues(ofNode bool) *fleet.Values {
	values := &fleet.Values{Rollout: "workers", Version: "1"}
	if ofNode {
		values.Node, values.Address, values.Zone, values.NewNode = "node", "192.0.2.1", "zone", "node"
	}
	return values
}

func checkGate(gate *api.Gate, at path, l lines) error {
	values := exampleValues(true)
	switch {
	case gate.CEL != "":
		if _, err := task.Compile(gate.CEL); err != nil {
			return l.problem(at.Field("cel"), "%v", err)
		}
	case gate.HTTP != nil:
		return checkEndpoint(gate.HTTP.Endpoint, values, at.Field("http"), l)
	case gate.PromQL != nil:
		if _, err := task.ExpandQuery(gate.PromQL.Query, values); err != nil {
			return l.problem(at.Field("promQL.query"), "%v", err)
		}
		return checkEndpoint(gate.PromQL.Endpoint, values, at.Field("promQL"), l)
	}
	return nil
}

func checkEndpoint(to api.Endpoint, values *fleet.Values, at path, l lines) error {
	if _, err := task.ExpandURL(to.URL, values); err != nil {
		return l.problem(at.Field("url"), "%v", err)
	}
	if _, err := task.Roots(to.CABundle); err != nil {
		return l.problem(at.Field("caBundle"), "%v", err)
	}
	return nil
}
