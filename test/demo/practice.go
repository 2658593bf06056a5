package main

import (
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	api "refit.dev/refit/api/v1alpha1"
)

const practiceFile, practiceTarget, practiceSoak = "rollout.yaml", "v1.34.4", 30 * time.Second

// practiceCommands are those of steps 3 to 5 of the quick start.
const practiceCommands = `  refit check -f rollout.yaml
  refit plan -f rollout.yaml
  refit plan -f rollout.yaml --set maxUnavailable=20%    # would that be quicker?
  refit apply -f rollout.yaml
  refit approve workers    # the rollout's name
  refit apply -f rollout.yaml
`

// writePractice makes of the demo's rollout the file that step 2 of the quick start ends with, in the same folder.
func writePractice(manifest string) error {
	data, err := os.ReadFile(manifest)
	if err != nil {
		return err
	}
	var r api.NodeRollout
	if err := yaml.Unmarshal(data, &r); err != nil {
		return err
	}
	r.Spec.Target.Version = practiceTarget
	r.Spec.Stages = []api.Stage{{UpTo: new(intstr.FromInt(1)), Soak: &metav1.Duration{Duration: practiceSoak}, Approval: api.ApprovalManual}}
	if data, err = yaml.Marshal(r); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(filepath.Dir(manifest), practiceFile), data, 0o600)
}
