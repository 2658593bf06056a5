//go:build realnode && linux

package realnode_test

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"refit.dev/refit/test/realnode"
)

const (
	oldKubelet = "v1.33.4"
	newKubelet = "v1.34.3"
)

func TestMain(m *testing.M) {
	os.Exit(realnode.Main(m, oldKubelet, newKubelet))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func(context.Context) (bool, error)) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true, done); err != nil {
		t.Fatalf("wait for %s: %v", what, err)
	}
}

// run runs a script in a node and returns what it printed.
func run(t *testing.T, node *realnode.Node, script string) string {
	t.Helper()
	out, err := node.Exec(t.Context(), script)
	must(t, err)
	return out
}

// background runs f until the returned function is called or the test ends. It
// fails the test if f gives up before that.
func background(t *testing.T, f func(context.Context) error) func() {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := f(ctx); ctx.Err() == nil {
			t.Errorf("an observer stopped early: %v", err)
		}
	})
	stop := func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
