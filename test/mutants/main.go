// Mutants breaks each invariant and some further rules on purpose, and fails unless the simulation in internal/plan
// names that one as broken. It runs in the repository's root, and changes no file there.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// seeds is how many a mutant may outlive.
const seeds = "1000"

func main() {
	only := flag.String("only", "", "try only the mutants whose names contain this")
	flag.Parse()
	tried, failed := 0, 0
	for _, m := range mutants {
		if !strings.Contains(m.name, *only) {
			continue
		}
		verdict, err := m.try(context.Background())
		if tried++; err != nil {
			verdict, failed = "FAIL: "+err.Error(), failed+1
		}
		fmt.Printf("%s: %s\n    %s\n", m.rule, m.name, verdict)
	}
	if fmt.Printf("%d of %d mutants were caught\n", tried-failed, tried); failed > 0 || tried == 0 {
		os.Exit(1)
	}
}

// try returns the words with which the simulation has caught the mutant.
func (m mutant) try(ctx context.Context) (string, error) {
	dir, err := os.MkdirTemp("", "refit-mutant-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary, err := m.build(ctx, dir)
	if err != nil {
		return "", err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// On one core, the seeds run in order.
	test := exec.CommandContext(ctx, binary, "-test.v", "-test.cpu=1", "-test.run=^TestSimulation$", "-soak.seeds="+seeds)
	out, err := test.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := test.Start(); err != nil {
		return "", err
	}
	seed, broken := "", m.rule.String()+" is broken"
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if _, number, found := strings.Cut(lines.Text(), "TestSimulation/seed_"); found {
			seed = number
		} else if _, words, found := strings.Cut(lines.Text(), broken); found {
			stop()
			_ = test.Wait()
			return "caught by seed " + seed + words, nil
		}
	}
	return "", errors.Join(fmt.Errorf("none of %s seeds has said: %s", seeds, broken), test.Wait())
}

// build compiles the simulation with the mutated file laid over the real one.
func (m mutant) build(ctx context.Context, dir string) (string, error) {
	text, err := m.apply(".")
	if err != nil {
		return "", err
	}
	mutated, overlay, binary := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "plan.test")
	replace, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{m.path("."): mutated}})
	if err := errors.Join(err, os.WriteFile(mutated, text, 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return "", err
	}
	if out, err := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", binary, "./internal/plan").CombinedOutput(); err != nil {
		return "", fmt.Errorf("it does not compile: %w\n%s", err, out)
	}
	return binary, nil
}
