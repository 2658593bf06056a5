package kube

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	api "refit.dev/refit/api/v1alpha1"
)

// Edits changes a map of labels or annotations in a merge patch. A nil value removes its key.
type Edits map[string]*string

// Diff returns the edits that turn one map into another.
func Diff(from, to map[string]string) Edits {
	edits := Edits{}
	for key := range from {
		if _, kept := to[key]; !kept {
			edits[key] = nil
		}
	}
	for key, value := range to {
		if was, had := from[key]; !had || was != value {
			edits[key] = &value
		}
	}
	return edits
}

// MetaPatch is the metadata of a merge patch. ResourceVersion makes the patch conditional.
type MetaPatch struct {
	ResourceVersion string    `json:"resourceVersion,omitempty"`
	Labels          Edits     `json:"labels,omitempty"`
	Annotations     Edits     `json:"annotations,omitempty"`
	Finalizers      *[]string `json:"finalizers,omitempty"`
}

// JSON is a whole merge patch that changes nothing else.
func (p MetaPatch) JSON() []byte {
	// Strings and maps of strings always encode.
	body, _ := json.Marshal(map[string]MetaPatch{"metadata": p})
	return body
}

// Annotate changes a rollout's annotations.
func (c *Client) Annotate(ctx context.Context, name string, edits Edits) (*api.NodeRollout, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	return c.Rollouts.Patch(ctx, name, types.MergePatchType, MetaPatch{Annotations: edits}.JSON(), metav1.PatchOptions{FieldManager: FieldManager})
}

// Store makes the cluster's rollout have exactly this spec, and these labels and
// annotations besides its own. Steering annotations thereby survive.
func (c *Client) Store(ctx context.Context, r *api.NodeRollout) (stored *api.NodeRollout, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	err = insist(func() (err error) {
		stored, err = c.store(ctx, r)
		return err
	})
	return stored, err
}

// insist repeats a write that has met another. Just after its CRD is established, not every API server serves a kind either.
func insist(write func() error) error {
	return retry.OnError(retry.DefaultBackoff, func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}, write)
}

func addMetadata(to, from *metav1.ObjectMeta) {
	for key, value := range from.Labels {
		metav1.SetMetaDataLabel(to, key, value)
	}
	for key, value := range from.Annotations {
		metav1.SetMetaDataAnnotation(to, key, value)
	}
}

func (c *Client) store(ctx context.Context, r *api.NodeRollout) (*api.NodeRollout, error) {
	stored, err := c.Rollouts.Get(ctx, r.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		c.outwaitYouth(ctx)
		return c.Rollouts.Create(ctx, r, metav1.CreateOptions{FieldManager: FieldManager, FieldValidation: metav1.FieldValidationStrict})
	case err != nil:
		return nil, err
	case stored.DeletionTimestamp != nil:
		return nil, fmt.Errorf("it is being deleted; to finish that, run: refit abort %s", r.Name)
	}
	stored.Spec = r.Spec
	addMetadata(&stored.ObjectMeta, &r.ObjectMeta)
	return c.Rollouts.Update(ctx, stored, metav1.UpdateOptions{FieldManager: FieldManager, FieldValidation: metav1.FieldValidationStrict})
}
