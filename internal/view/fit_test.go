package view_test

import (
	"strings"
	"testing"

	"refit.dev/refit/internal/view"
)

func TestFit(t *testing.T) {
	const command = `kubectl patch pdb web -p '{"spec": {"minAvailable": 1}}'`
	long := strings.Repeat("x", 50)
	for text, want := range map[string]string{
		"short\n\nStart? [y/N] ":                              "short\n\nStart? [y/N] ",
		"  the budget can never allow an eviction of a pod\n": "  the budget can never allow an eviction\n    of a pod\n",
		"  Pool:    worker-1, worker-2, worker-3, worker-4":   "  Pool:    worker-1, worker-2, worker-3,\n           worker-4",
		"12:00:00  workers  stalled: no slot is free yet":     "12:00:00  workers  stalled: no slot is\n          free yet",
		"  Loosen it, or run: " + command:                     "  Loosen it, or run:\n    " + command,
		"    | " + long + " of a step":                        "    | " + long + " of a step",
		long + " and more":                                    long + "\n  and more",
	} {
		if got := view.Fit(text, 40); got != want {
			t.Errorf("%q is folded to %q, want %q", text, got, want)
		}
		if got := view.Fit(text, 0); got != text {
			t.Errorf("%q is folded to %q without a width", text, got)
		}
	}
}
