package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// askAgain is the pause before the API server is asked once more whether an order may begin.
const askAgain = 500 * time.Millisecond

var (
	errWithdrawn  = errors.New("the order was withdrawn")
	errExpired    = errors.New("the order had expired when the agent got to it")
	errAskedAbout = errors.New("another engine has since asked for the step's outcome")
)

// admit says why an order may not begin, or else since when it is known that it may. It
// goes by no cache: the watch of an agent that was cut off or frozen shows the past.
func (a *agent) admit(ctx context.Context, order api.HostOrder) (time.Time, error) {
	for {
		asked := time.Now()
		refusal, err := a.objection(ctx, order)
		expired := a.Client.Reports.Now().After(order.Expires.Time)
		switch {
		case err == nil && expired:
			return asked, errExpired
		case err == nil:
			return asked, refusal
		case expired, apierrors.IsForbidden(err), !sleep(ctx, askAgain):
			return asked, fmt.Errorf("the agent could not make sure that the order still stands: %w", err)
		}
	}
}

func (a *agent) objection(ctx context.Context, order api.HostOrder) (refusal, err error) {
	ctx, cancel := context.WithTimeout(ctx, a.Client.Timeout)
	defer cancel()
	report, err := a.Client.Reports.Get(ctx, a.Node, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && report.Order(order.Name) == nil:
		return errWithdrawn, nil
	case err != nil:
		return nil, err
	case askedAbout(report.Spec.Orders, order):
		return errAskedAbout, nil
	case order.Step != api.StepApply && order.Step != api.StepRollback:
		return nil, nil
	}
	node, err := a.Client.Core.CoreV1().Nodes().Get(ctx, a.Node, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return unclaimed(node, order, a.bootID), nil
}

// askedAbout reports whether a Resume of its act follows an order. That may have been answered with "not started"
// already, which must stay true. One that comes later than this look bars the start in the host's journal.
func askedAbout(orders []api.HostOrder, order api.HostOrder) bool {
	own := slices.IndexFunc(orders, func(o api.HostOrder) bool { return o.Name == order.Name })
	return slices.ContainsFunc(orders[own+1:], func(o api.HostOrder) bool { return o.Resume && o.Act == order.Act })
}

// unclaimed says why a node's claim does not call for the restart that an order asks for, or returns nil.
func unclaimed(node *corev1.Node, order api.HostOrder, bootID string) error {
	text, claimed := node.Annotations[api.AnnotationClaim]
	var claim api.Claim
	switch {
	case !claimed:
		return errors.New("no rollout has claimed the node")
	case json.Unmarshal([]byte(text), &claim) != nil || claim.Format > api.ClaimFormat:
		return errors.New("this agent cannot read the node's claim; upgrade it to the engine's version")
	case claim.Phase != api.UpgradeRestarting:
		return fmt.Errorf("the node's claim is in the phase %s, and not Restarting", fleet.Text(string(claim.Phase), 32))
	case claim.BootID != bootID:
		return errors.New("the node's claim is for another boot")
	case claim.NodeUID != node.UID, lifecycle.RestartStep(claim.NodeUpgradeSpec) != order.Step,
		order.Act != fleet.RequestID(claim.NodeUpgradeSpec, string(order.Step), fleet.Occasion(claim.Started.Time)):
		return errors.New("the node's claim is for another attempt")
	case claim.Applied != nil:
		return errors.New("the node's claim has the outcome of this step already")
	}
	return nil
}
