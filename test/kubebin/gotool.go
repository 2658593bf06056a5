package kubebin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// Go runs the go command in dir, for a counterpart that is built from source, and returns what it printed.
func Go(ctx context.Context, dir string, args ...string) (string, error) {
	var problems bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &problems
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s in %s: %w\n%s", strings.Join(args, " "), cmp.Or(dir, "."), err, &problems)
	}
	return strings.TrimSpace(string(out)), nil
}
