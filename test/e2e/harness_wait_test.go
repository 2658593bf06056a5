package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	api "refit.dev/refit/api/v1alpha1"
)

const (
	// waitLimit ends a wait for something that should happen. It suits a loaded machine.
	waitLimit    = 3 * time.Minute
	pollInterval = 100 * time.Millisecond
	// commandInterval is for polls that start a process.
	commandInterval = 500 * time.Millisecond
)

// eventually polls until check passes.
func (c *cluster) eventually(what string, check func() error) {
	c.t.Helper()
	c.pollEvery(pollInterval, what, check)
}

func (c *cluster) pollEvery(interval time.Duration, what string, check func() error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx(), waitLimit)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return
		}
		select {
		case <-ctx.Done():
			c.t.Fatalf("gave up waiting until %s: %v", what, err)
		case <-time.After(interval):
		}
	}
}

// consistently checks that something stays true for a time. Load can make it
// miss a fault, but never makes it fail.
func (c *cluster) consistently(what string, period time.Duration, check func() error) {
	c.t.Helper()
	for end := time.Now().Add(period); ; time.Sleep(pollInterval) {
		if err := check(); err != nil {
			c.t.Fatalf("it did not stay true that %s: %v", what, err)
		}
		if time.Now().After(end) {
			return
		}
	}
}

// awaitPhase waits until a node's claim is in a phase, which something must make last.
func (c *cluster) awaitPhase(node string, phase api.UpgradePhase) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("%s is %s", node, phase), func() error {
		switch claim := c.claim(node); {
		case claim == nil:
			return errors.New("it has no claim")
		case claim.Phase != phase:
			return fmt.Errorf("it is %s", claim.Phase)
		}
		return nil
	})
}

// awaitUpgraded waits until nodes run newVersion and are no longer claimed.
func (c *cluster) awaitUpgraded(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.eventually(node+" is upgraded", func() error {
			if version := c.Machine(node).Version(); version != newVersion {
				return fmt.Errorf("it runs %s", version)
			}
			if claim := c.claim(node); claim != nil {
				return fmt.Errorf("it is %s", claim.Phase)
			}
			return nil
		})
	}
}

// stepGate holds up a step until the test lets it through.
type stepGate struct {
	c   *cluster
	dir string
}

func (c *cluster) newStepGate() stepGate {
	c.t.Helper()
	dir, err := os.MkdirTemp(c.Dir, "gate-")
	c.must(err)
	return stepGate{c: c, dir: dir}
}

// script is a line to put before or after a step. It ends the step if the
// cluster is gone, so that one which outlives its engine does not wait forever.
func (g stepGate) script() string {
	return fmt.Sprintf(`: >'%[1]s'/at-"$REFIT_NODE"; until [ -e '%[1]s'/open ] || [ -e '%[1]s'/open-"$REFIT_NODE" ]; `+
		`do [ -d '%[1]s' ] || exit 1; sleep 0.1; done`+"\n", g.dir)
}

// reached returns the nodes whose step has come to the gate, sorted.
func (g stepGate) reached() []string {
	g.c.t.Helper()
	entries, err := os.ReadDir(g.dir)
	g.c.must(err)
	var nodes []string
	for _, entry := range entries {
		if node, ok := strings.CutPrefix(entry.Name(), "at-"); ok {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// await waits until the steps of at least count nodes have come to the gate, and returns the nodes.
func (g stepGate) await(count int) []string {
	g.c.t.Helper()
	g.c.eventually(fmt.Sprintf("%d steps reach the gate", count), func() error {
		if nodes := g.reached(); len(nodes) < count {
			return fmt.Errorf("only those of %v have", nodes)
		}
		return nil
	})
	return g.reached()
}

// open lets the steps of these nodes through from now on or, given none, of all.
func (g stepGate) open(nodes ...string) {
	g.c.t.Helper()
	if len(nodes) == 0 {
		g.c.must(os.WriteFile(filepath.Join(g.dir, "open"), nil, 0o600))
	}
	for _, node := range nodes {
		g.c.must(os.WriteFile(filepath.Join(g.dir, "open-"+node), nil, 0o600))
	}
}
