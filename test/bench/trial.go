package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/sim"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/providers/karpenter/rig"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

// trial is one runner on one fresh cluster.
type trial struct {
	scenario scenario
	seed     uint64
	runner   runner
}

// result is what was measured in a trial.
type result struct {
	trial
	start time.Time
	// took lasts until the runner has exited and the last pod is ready, as the floor does. Only some runners wait for that.
	took, exited time.Duration
	report       audit.Report
	requests     audit.Requests
	// peak is the most nodes that were down at once or, when replacing, the most extra machines.
	peak int
	// forecast is what refit plan said beforehand, if Refit is the runner.
	forecast *sim.Forecast
	// residence is set for the controller.
	residence *residence
	// failure says why the upgrade does not count, if so.
	failure error
}

func (t trial) String() string {
	return fmt.Sprintf("%s-seed%d-%s", t.scenario.name, t.seed, t.runner.name)
}

func (t trial) upgrade() func(*job, context.Context) error {
	if t.scenario.replaces {
		return t.runner.replace
	}
	return t.runner.inPlace
}

// run returns an error only if the trial could not be held.
func (t trial) run(ctx context.Context, opts *options) (r *result, err error) {
	binary, err := t.runner.binary(ctx)
	if err != nil {
		return nil, err
	}
	c, err := sandbox.Start(ctx, sandbox.Options{CachedRestartPods: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.Stop()) }()
	j := &job{cluster: c, atOnce: t.scenario.atOnce, binary: binary, env: c.Env(t.runner.user)}
	addNodes := j.addMachines
	if t.runner.name == karpenterRunner || t.runner.name == steeredRunner {
		var k *rig.Karpenter
		if k, err = rig.Start(ctx, c); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, k.Close()) }()
		addNodes = func(ctx context.Context, t trial) error { return j.addNodePool(ctx, t, k) }
	}
	filling, cancel := context.WithTimeout(ctx, opts.timeout)
	defer cancel()
	if err := addNodes(filling, t); err != nil {
		return nil, err
	}
	if err := workload.Run(filling, c, t.scenario.objects(t.seed)...); err != nil {
		return nil, err
	}
	files := filepath.Join(cmp.Or(opts.keep, c.Dir), t.String())
	output, err := os.Create(files + ".log")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, output.Close()) }()

	j.output = output
	var forecast *sim.Forecast
	if snapshot := map[bool]string{true: files + ".snapshot.json"}[opts.keep != ""]; t.runner.name == refitRunner {
		if forecast, err = t.forecast(ctx, j, snapshot); err != nil {
			return nil, err
		}
	}
	if r, err = t.measure(ctx, opts.timeout, j); err != nil {
		return nil, err
	}
	if j.resident != nil {
		if r.residence, err = j.observeIdle(ctx); err != nil {
			return nil, err
		}
	}
	if r.forecast = forecast; opts.keep == "" {
		return r, nil
	}
	log, err := os.ReadFile(c.AuditLog())
	if err != nil {
		return nil, err
	}
	return r, os.WriteFile(files+".audit.jsonl", log, 0o600)
}

func (t trial) measure(ctx context.Context, timeout time.Duration, j *job) (*result, error) {
	judge, err := audit.Watch(ctx, j.cluster)
	if err != nil {
		return nil, err
	}
	defer judge.Stop()

	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	r := &result{trial: t, start: time.Now()}
	upgradeErr := t.upgrade()(j, limited)
	r.exited = time.Since(r.start)
	if upgradeErr == nil {
		upgradeErr = workload.WaitReady(limited, j.cluster, t.scenario.objects(t.seed)...)
	}
	if r.report, err = judge.Report(ctx); err != nil {
		return nil, err
	}
	r.took = max(r.exited, r.report.LastReady.Sub(r.start))
	if r.requests, err = audit.Read(j.cluster, t.runner.user); err != nil {
		return nil, err
	}
	verify := verifyUpgraded
	if r.peak = r.report.PeakDown(nil); t.scenario.replaces {
		r.peak, verify = j.peak()-t.scenario.nodes, r.verifyReplaced
	}
	if upgradeErr != nil {
		r.failure = fmt.Errorf("%w\n%s", errors.Join(limited.Err(), upgradeErr), tail(j.output.Name()))
	} else {
		r.failure = errors.Join(r.report.Violations(), verify(ctx, j.cluster))
	}
	// Karpenter's budget counts the nodes that it disrupts, and promises no number of machines.
	if r.peak > j.atOnce && t.runner.name != karpenterRunner {
		r.failure = errors.Join(r.failure, fmt.Errorf("the peak was %d nodes, with %d allowed", r.peak, j.atOnce))
	}
	return r, nil
}

// verifyUpgraded checks that each node is in service at the target, after one restart.
func verifyUpgraded(ctx context.Context, c *sandbox.Cluster) error {
	nodes, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var errs []error
	for i := range nodes.Items {
		node := &nodes.Items[i]
		m := c.Machine(node.Name)
		switch restarts := m.Restarts(); {
		case len(restarts) != 1 || m.RefusedRestarts() > 0:
			errs = append(errs, fmt.Errorf("%s was told to restart %d times", node.Name, len(restarts)+m.RefusedRestarts()))
		case restarts[0].Staged != newVersion:
			errs = append(errs, fmt.Errorf("%s restarted before it had staged the update", node.Name))
		case !m.IsUp() || m.Version() != newVersion:
			errs = append(errs, fmt.Errorf("%s is not running version %s", node.Name, newVersion))
		case node.Spec.Unschedulable:
			errs = append(errs, fmt.Errorf("%s was left cordoned", node.Name))
		}
	}
	if want := len(c.Machines()); len(nodes.Items) != want {
		errs = append(errs, fmt.Errorf("%d of %d nodes are left", len(nodes.Items), want))
	}
	return errors.Join(errs...)
}

func tail(path string) string {
	const keep = 20
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "\n")
}
