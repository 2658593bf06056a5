// Package agent runs the orders in one node's NodeReport on its host, and writes their results to its status.
//
// It keeps nothing that matters in memory. Which orders it has taken is in the report, and what
// has become of them in the host's journal, so it may be killed at any moment.
package agent

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/transport/host"
)

const (
	// fieldManager is the agent's name in managed fields.
	fieldManager = "refit-agent"
	// maxWritePause is the longest pause between writes that fail.
	maxWritePause = 4 * time.Second
)

// Config describes an agent.
type Config struct {
	Client *kube.Client
	Log    *slog.Logger
	// Node is the name of its node, and Version its own.
	Node, Version string
	Shell         host.Shell
	// StateDir is the journal's place on the host.
	StateDir string
	// Repeat is the pause between two runs of a standing order.
	Repeat time.Duration
}

type agent struct {
	Config
	bootID string
	news   chan struct{}

	// mu guards what the watch and the steps hand to the loop.
	mu sync.Mutex
	// report is nil while there is none, and is never changed.
	report *api.NodeReport
	// unsent holds, by the name of their order, the results that have yet to be stored.
	unsent map[string]api.HostResult
	// complaint is the last fault that was logged.
	complaint string

	// The rest belongs to the loop, and is keyed by the order's name. offered holds the orders that
	// this process has tried to take, and runs ends the work on those that it has set going.
	offered map[string]bool
	runs    map[string]context.CancelFunc
	// greeted is the UID of the report that has its version. Two agents on one node must not overwrite each other for ever.
	greeted string
}

// Run serves until ctx ends, whether the API server is there or not. Steps that are running then go on without it.
func Run(ctx context.Context, config Config) error {
	bootID, err := readBootID(ctx, config.Shell)
	if err != nil {
		return fmt.Errorf("cannot run a shell on the host: %w", err)
	}
	a := &agent{
		Config: config, bootID: bootID, news: make(chan struct{}, 1),
		unsent: map[string]api.HostResult{}, offered: map[string]bool{}, runs: map[string]context.CancelFunc{},
	}
	a.Log.Info("waiting for orders", "bootID", bootID, "version", a.Version)
	go a.Client.Reports.Follow(ctx, a.Node, a)
	for failures := 0; ctx.Err() == nil; {
		var again <-chan time.Time
		if err := a.pass(ctx); err == nil {
			failures = 0
		} else {
			failures++
			again = time.After(fleet.Backoff(failures, 4*maxWritePause) / 4)
			if !apierrors.IsConflict(err) && ctx.Err() == nil {
				a.complain("cannot write the NodeReport", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-a.news:
		case <-again:
		}
	}
	return nil
}

// pass acts on the report as the watch shows it. A step begins only once the watch shows its order as
// taken, which settles a write whose reply was lost in the same way as any other.
func (a *agent) pass(ctx context.Context) error {
	a.mu.Lock()
	report := a.report
	a.mu.Unlock()
	a.stopWithdrawn(report)
	if report == nil {
		return nil
	}
	for _, order := range report.Spec.Orders {
		if result := report.Result(order.Name); result == nil {
			a.offered[order.Name] = true
		} else if a.runs[order.Name] == nil {
			// Not the agent's own end, but only a withdrawal, stops a step.
			running, stop := context.WithCancel(context.WithoutCancel(ctx))
			a.runs[order.Name] = stop
			go a.serve(running, order, *result, a.offered[order.Name])
		}
	}
	return a.write(ctx, report)
}

func (a *agent) stopWithdrawn(report *api.NodeReport) {
	for name, stop := range a.runs {
		if report.Order(name) == nil {
			stop()
			delete(a.runs, name)
		}
	}
	for name := range a.offered {
		if report.Order(name) == nil {
			delete(a.offered, name)
		}
	}
}

// write stores the status, if it has news. Results whose orders have gone are dropped with the next.
func (a *agent) write(ctx context.Context, report *api.NodeReport) error {
	fresh := a.fresh(report)
	next := report.DeepCopy()
	next.Status = a.status(report, fresh)
	greeted := a.greeted == string(report.UID)
	untaken := len(next.Status.Results) > countTaken(report)
	if len(fresh) == 0 && !untaken && (greeted || equality.Semantic.DeepEqual(next.Status, report.Status)) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, a.Client.Timeout)
	defer cancel()
	if _, err := a.Client.Reports.UpdateStatus(ctx, next, metav1.UpdateOptions{FieldManager: fieldManager}); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.greeted, a.complaint = string(report.UID), ""
	for name, sent := range fresh {
		if a.unsent[name] == sent {
			delete(a.unsent, name)
		}
	}
	return nil
}

// fresh returns the unsent results that the report lacks, and forgets the others.
func (a *agent) fresh(report *api.NodeReport) map[string]api.HostResult {
	a.mu.Lock()
	defer a.mu.Unlock()
	fresh := map[string]api.HostResult{}
	for name, result := range a.unsent {
		if stored := report.Result(name); report.Order(name) == nil || (stored != nil && fleet.SameAnswer(*stored, result)) {
			delete(a.unsent, name)
		} else {
			fresh[name] = result
		}
	}
	return fresh
}

// complain logs a fault once, however often it recurs.
func (a *agent) complain(what string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.complaint != what+err.Error() {
		a.complaint = what + err.Error()
		a.Log.Warn(what+"; trying again", "error", err)
	}
}

// post hands something to the loop.
func (a *agent) post(change func()) {
	a.mu.Lock()
	change()
	a.mu.Unlock()
	select {
	case a.news <- struct{}{}:
	default:
	}
}

// Listed implements kube.ReportFollower.
func (a *agent) Listed(reports []api.NodeReport) {
	if len(reports) == 0 {
		a.Deleted(a.Node)
	} else {
		a.Stored(&reports[0])
	}
}

// Stored implements kube.ReportFollower.
func (a *agent) Stored(report *api.NodeReport) { a.post(func() { a.report = report }) }

// Deleted implements kube.ReportFollower.
func (a *agent) Deleted(string) { a.post(func() { a.report = nil }) }

// Lost implements kube.ReportFollower. Steps go on, and their results wait.
func (a *agent) Lost(err error) { a.complain("cannot watch the NodeReport", err) }
