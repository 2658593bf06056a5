package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/kube"
)

// forbiddenFor is how long a lack of permission must last to count: a server that has just started refuses everybody
// until it has loaded its roles, and the watch may take some seconds to try again.
const forbiddenFor = 8 * time.Second

var (
	errFull     = fmt.Errorf("the NodeReport already holds %d orders", api.MaxHostOrders)
	errNotFound = errors.New("the NodeReport has gone")
)

// place stores the order. Unless the error is errUnsure, one that it returns means that no agent will ever see it.
func (e *errand) place(ctx context.Context) error {
	var unsure error
	var refusedSince time.Time
	for {
		err := e.tryPlace(ctx)
		if errors.Is(err, errUnsure) {
			unsure = err
		}
		if !hopeless(err) {
			refusedSince = time.Time{}
		} else if refusedSince.IsZero() {
			refusedSince = time.Now()
		}
		final := !e.asks() && (errors.Is(err, ErrNoAgent) || errors.Is(err, kube.ErrFenced) || (hopeless(err) && (!apierrors.IsForbidden(err) || time.Since(refusedSince) > forbiddenFor)))
		if err != nil && !final && time.Now().Before(e.takeBy) && e.pause(ctx) {
			continue
		}
		if err != nil && unsure != nil {
			return unsure
		}
		return err
	}
}

func (e *errand) tryPlace(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	switch watching, fault := e.t.board.watching(); {
	case fault != nil:
		return fmt.Errorf("cannot watch NodeReports: %w", fault)
	case !watching:
		return errors.New("the API server has not listed the NodeReports")
	}
	if report := e.t.board.report(e.Route.Node); belongs(report, e.Route) && e.t.times.absent(report, e.t.client.Reports.Now()) && !e.asks() {
		return ErrNoAgent
	}
	for opened := false; ; opened = true {
		var found *api.NodeReport
		var obstacle error
		err := e.t.edit(ctx, e.Route.Node, func(report *api.NodeReport) bool {
			if found, obstacle = report, nil; !belongs(report, e.Route) {
				obstacle = errNotFound
			} else if report.Order(e.name) == nil {
				obstacle = e.add(report)
				return obstacle == nil
			}
			return false
		})
		if err != nil {
			return fmt.Errorf("cannot write to the NodeReport: %w", err)
		}
		if !errors.Is(obstacle, errNotFound) || opened {
			return obstacle
		}
		if err := e.t.open(ctx, e.Route, found); err != nil {
			return fmt.Errorf("cannot make the NodeReport: %w", err)
		}
	}
}

// add puts the order in the place of those that it outdates. An earlier order for the same act that has not been
// taken goes in this same write: were it taken after the host has said that it knows of no such act, a node
// would restart that the engine believes to be at rest.
func (e *errand) add(report *api.NodeReport) error {
	// The write is conditional on a report from before this, so it cannot follow the next engine's question.
	if e.Held != nil && !e.asks() && !e.Held() {
		return kube.ErrFenced
	}
	order := e.order()
	drop(report, func(o api.HostOrder) bool {
		switch {
		case e.t.abandoned(report, o):
			return true
		case o.Standing != nil && order.Standing != nil:
			return o.Standing.For == order.Standing.For
		case e.ID == "" || o.Act != e.ID || (e.displaced && !e.owns(o)):
			return false
		}
		if !e.owns(o) {
			e.elders = append(e.elders, o.Name)
		}
		return report.Result(o.Name) == nil
	})
	if len(report.Spec.Orders) >= api.MaxHostOrders {
		return errFull
	}
	report.Spec.Orders = append(report.Spec.Orders, order)
	return nil
}

// fate is what a try to take back an order has found.
type fate int

const (
	unknown fate = iota
	// withdrawn means that it has not begun, and never will.
	withdrawn
	mayHaveBegun
	gone
)

// recant withdraws the order, provided that neither it nor another for the same act has been taken.
func (e *errand) recant(ctx context.Context) fate {
	found := unknown
	err := e.t.edit(ctx, e.Route.Node, func(report *api.NodeReport) bool {
		switch {
		case report.Order(e.name) == nil:
			found = gone
		case report.Result(e.name) != nil, slices.ContainsFunc(e.elders, func(name string) bool { return counts(report.Result(name)) }):
			found = mayHaveBegun
		default:
			found = withdrawn
		}
		return found == withdrawn && drop(report, e.owns)
	})
	if err != nil {
		return unknown
	}
	return found
}

// counts reports whether a result, which may be nil, is that of a run which the host would not make again.
func counts(r *api.HostResult) bool {
	return r != nil && r.End != api.StepNotStarted && (r.End != api.StepExited || r.ExitCode != api.ExitRetry)
}

func (e *errand) owns(o api.HostOrder) bool {
	return o.Name == e.name || slices.Contains(e.elders, o.Name)
}

// withdraw removes the order, also when ctx has ended. The agent then stops the step, unless that is detached.
func (e *errand) withdraw(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawFor)
	defer cancel()
	// The sweep collects what stays.
	_ = e.t.edit(ctx, e.Route.Node, func(report *api.NodeReport) bool { return drop(report, e.owns) })
}
