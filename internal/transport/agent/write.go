package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
)

// maxConflicts bounds the tries of one edit, so that an agent that never stops writing cannot hold it for ever.
const maxConflicts = 20

// errUnsure marks a write that may have been stored.
var errUnsure = errors.New("the reply was lost")

// edit changes the orders of a node on condition that its report is as the function saw it, which says whether there
// is anything to write. It gets nil where there is no report. Its last call is always about the report as stored.
func (t *Transport) edit(ctx context.Context, node string, change func(*api.NodeReport) bool) error {
	ctx, cancel := context.WithTimeout(ctx, t.client.Timeout)
	defer cancel()
	report := t.board.report(node).DeepCopy()
	for try := 0; ; try++ {
		cached := try == 0
		if !cached {
			var err error
			if report, err = t.client.Reports.Get(ctx, node, metav1.GetOptions{}); apierrors.IsNotFound(err) {
				report = nil
			} else if err != nil {
				return err
			}
		}
		if !change(report) {
			if cached {
				continue
			}
			return nil
		}
		_, err := t.client.Reports.Update(ctx, report, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		switch {
		case (apierrors.IsConflict(err) || apierrors.IsNotFound(err)) && try < maxConflicts:
		case err == nil, refused(err), utilnet.IsConnectionRefused(err):
			return err
		default:
			return fmt.Errorf("%w: %w", errUnsure, err)
		}
	}
}

// refused reports whether the server has certainly not stored a write.
func refused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code < http.StatusInternalServerError
}

// hopeless reports whether another try of the same request would be refused too.
func hopeless(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// belongs reports whether a report is that of this very Node, and not of an earlier one of its name.
func belongs(report *api.NodeReport, to fleet.Route) bool {
	return report != nil && slices.ContainsFunc(report.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == to.NodeUID })
}

// open gives a node an empty report, in place of one that is not its own, if there is such.
func (t *Transport) open(ctx context.Context, to fleet.Route, stray *api.NodeReport) error {
	ctx, cancel := context.WithTimeout(ctx, t.client.Timeout)
	defer cancel()
	if stray != nil {
		// It may be the command that is out of date.
		node, err := t.client.Core.CoreV1().Nodes().Get(ctx, to.Node, metav1.GetOptions{})
		if err == nil && node.UID != to.NodeUID {
			err = apierrors.NewNotFound(corev1.Resource("nodes"), to.Node)
		}
		if err != nil {
			return err
		}
		err = t.client.Reports.Delete(ctx, to.Node, *metav1.NewPreconditionDeleteOptions(string(stray.UID)))
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	_, err := t.client.Reports.Create(ctx, &api.NodeReport{ObjectMeta: metav1.ObjectMeta{
		Name: to.Node, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: to.Node, UID: to.NodeUID}},
	}}, metav1.CreateOptions{FieldManager: kube.FieldManager})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// drop removes some orders from a report, which may be nil, and says whether there were any.
func drop(report *api.NodeReport, unwanted func(api.HostOrder) bool) bool {
	if report == nil {
		return false
	}
	before := len(report.Spec.Orders)
	report.Spec.Orders = slices.DeleteFunc(report.Spec.Orders, unwanted)
	return len(report.Spec.Orders) < before
}

// abandoned reports whether any engine that gave an order must have stopped waiting for it.
func (t *Transport) abandoned(report *api.NodeReport, o api.HostOrder) bool {
	end := o.Expires.Add(2 * t.times.Slack)
	switch result := report.Result(o.Name); {
	case result != nil && o.Standing != nil:
		end = o.Standing.Until.Time
	case result != nil && result.End == "":
		end = end.Add(limit(fleet.OrDefault(o.Timeout, 0)))
		if o.Detached || o.Resume {
			end = end.Add(t.times.Grace)
		}
	}
	return t.client.Reports.Now().After(end)
}

// sweep collects the orders of engines that have died, and those that could not be withdrawn in time.
func (t *Transport) sweep(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(t.times.Sweep):
		}
		forgotten := t.board.forget(t.times.Unwanted)
		for _, report := range t.board.all() {
			over := func(r *api.NodeReport) func(api.HostOrder) bool {
				return func(o api.HostOrder) bool { return forgotten[o.Name] || t.abandoned(r, o) }
			}
			if slices.ContainsFunc(report.Spec.Orders, over(report)) {
				// What fails is found again, at the latest when it has run out.
				_ = t.edit(ctx, report.Name, func(r *api.NodeReport) bool { return drop(r, over(r)) })
			}
		}
	}
}
