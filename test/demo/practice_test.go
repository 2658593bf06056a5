package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/manifest"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheHintsAreTheQuickStartsCommands(t *testing.T) {
	_, steps, _ := strings.Cut(read(t, "../../docs/howto.md"), "**3. ")
	steps, _, _ = strings.Cut(steps, "\n## ")
	var want strings.Builder
	for line := range strings.Lines(steps) {
		if strings.HasPrefix(line, "refit ") {
			want.WriteString("  " + line)
		}
	}
	if want.String() != practiceCommands || !strings.Contains(practiceCommands, "approve "+pool+" ") {
		t.Errorf("the quick start has\n%s\nand the demo, whose rollout is %s,\n%s", &want, pool, practiceCommands)
	}
}

func TestThePracticeFileHasACanaryToApprove(t *testing.T) {
	dir := t.TempDir()
	first := filepath.Join(dir, "first.yaml")
	const plain = `{apiVersion: refit.dev/v1alpha1, kind: NodeRollout, metadata: {name: workers},
  spec: {nodeSelector: {}, target: {version: ` + target + `}, inPlace: {transport: Local, steps: {version: "false", apply: "false"}}}}`
	if err := errors.Join(os.WriteFile(first, []byte(plain), 0o600), writePractice(first)); err != nil {
		t.Fatal(err)
	}
	rollouts, err := manifest.Load([]string{filepath.Join(dir, "rollout.yaml")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if s := rollouts[0].Spec; s.Target.Version == target || len(s.Stages) != 1 || s.Stages[0].UpTo.IntValue() != 1 || s.Stages[0].Approval != api.ApprovalManual {
		t.Errorf("its spec is %+v", s)
	}
}
