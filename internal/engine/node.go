package engine

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/plan"
)

// intentFor is how long after the decision an apply step may still start.
// Beyond that the list of pods behind it is too old.
const intentFor = 3 * time.Second

func (e *engine) writeNode(w plan.NodeWrite) {
	decided, patch, nodes := time.Now(), kube.NodePatch(w.Node, w.Face, w.Node.ResourceVersion), e.writer.Core.CoreV1().Nodes()
	e.write(fleet.Named(fleet.NodeKind, w.Node.Name), fleet.Write{Node: w.Node.Wearing(w.Face)}, w.Urgent, func(s sender) outcome {
		node, err := settle(s, w.Urgent, func(ctx context.Context) (*corev1.Node, error) {
			return nodes.Patch(ctx, w.Node.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
		}, func(ctx context.Context) (*corev1.Node, error) {
			return nodes.Get(ctx, w.Node.Name, metav1.GetOptions{})
		})
		if node == nil {
			return missed(err)
		}
		out := outcome{object: node}
		// The claim holds this engine's own timestamps, so no other write can have stored it.
		if w.Then != nil && node.Annotations[api.AnnotationClaim] == w.Face.Annotations[api.AnnotationClaim] {
			out.then = e.apply(*w.Then, s.held, time.Since(decided) < intentFor)
		}
		return out
	})
}
