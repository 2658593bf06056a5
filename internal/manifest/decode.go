package manifest

import (
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"

	api "refit.dev/refit/api/v1alpha1"
)

// decodeRollout checks one document: first its shape, then its values.
func decodeRollout(n *yaml.Node) (Rollout, error) {
	s, err := rolloutSchema()
	if err != nil {
		return Rollout{}, err
	}
	w := walker{root: s, lines: lines{"": n.Line}}
	object, err := w.object(n, s, "")
	if err != nil {
		return Rollout{}, err
	}
	rollout := &api.NodeRollout{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, rollout); err != nil {
		return Rollout{}, w.lines.problem("", "%v", err)
	}
	if w.dumped {
		dropRecords(&rollout.ObjectMeta)
	}
	if err := checkMetadata(&rollout.ObjectMeta, w.lines); err != nil {
		return Rollout{}, err
	}
	if err := checkLabels(rollout.Spec.Target.Labels, "spec.target.labels", w.lines); err != nil {
		return Rollout{}, err
	}
	if err := checkRules(object, w.lines); err != nil {
		return Rollout{}, err
	}
	return Rollout{NodeRollout: rollout, lines: w.lines}, nil
}
