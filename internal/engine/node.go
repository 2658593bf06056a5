package engine

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/plan"
)

const (
	// intentFor is how long after the decision an apply step may still start.
	// Beyond that the list of pods behind it is too old.
	intentFor = 3 * time.Second
	// resendPause is the time between tries to learn what became of a write.
	resendPause = 500 * time.Millisecond
)

var errLeaseLost = errors.New("the Lease was lost")

func (e *engine) writeNode(w plan.NodeWrite) {
	decided, patch, nodes := time.Now(), kube.NodePatch(w.Node, w.Face, w.Node.ResourceVersion), e.writer.Core.CoreV1().Nodes()
	e.write(fleet.Named(fleet.NodeKind, w.Node.Name), fleet.Write{Node: w.Node.Wearing(w.Face)}, w.Urgent, func() outcome {
		node, err := settle(e, w.Urgent, func(ctx context.Context) (*corev1.Node, error) {
			return nodes.Patch(ctx, w.Node.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
		}, func(ctx context.Context) (*corev1.Node, error) {
			return nodes.Get(ctx, w.Node.Name, metav1.GetOptions{})
		})
		if node == nil {
			return outcome{err: err}
		}
		out := outcome{object: node}
		// The claim holds this engine's own timestamps, so no other write can have stored it.
		if w.Then != nil && node.Annotations[api.AnnotationClaim] == w.Face.Annotations[api.AnnotationClaim] {
			out.then = e.apply(*w.Then, e.lease.Held() && time.Since(decided) < intentFor)
		}
		return out
	})
}

// settle sends a write and returns the object as it is afterwards, whether the write
// was stored or not. A claim or an order whose reply was lost may still land, so it stays
// in flight, and keeps its slot or its surge, until the server has given a definite answer.
// Sending it again is safe because it is conditional.
func settle[T any](e *engine, urgent bool, send, get func(context.Context) (*T, error)) (*T, error) {
	for unsure := false; ; unsure = true {
		object, err := request(e, send)
		// A refusal says nothing of an earlier try.
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || (unsure && refused(err)) {
			object, err = request(e, get)
		}
		switch {
		case err == nil:
			return object, nil
		case apierrors.IsNotFound(err):
			time.Sleep(conflictPause)
			return nil, nil
		case !urgent || (!unsure && refused(err)):
			return nil, err
		}
		select {
		case <-e.acting.Done():
			return nil, err
		case <-time.After(resendPause):
		}
		if !e.lease.Held() {
			return nil, errLeaseLost
		}
	}
}

// refused reports whether the server has certainly not stored a write.
func refused(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	code := status.Status().Code
	// An admission webhook that is down or says no can make it a 500, before anything is stored.
	return code < http.StatusInternalServerError || strings.Contains(status.Status().Message, "webhook")
}
