//go:build realnode && linux

package realnode

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// output runs a program and returns what it printed, trimmed. An error carries
// the program's standard error.
func output(ctx context.Context, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}

// ip runs each line as the arguments of ip(8), until one fails.
func ip(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		if _, err := output(ctx, "ip", strings.Fields(line)...); err != nil {
			return err
		}
	}
	return nil
}
