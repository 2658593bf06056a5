package kube

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"refit.dev/refit/api/crds"
)

// schemaAnnotation numbers a CRD's schema, so that an older Refit never replaces a newer one.
const schemaAnnotation = "refit.dev/schema"

// Install creates Refit's CRDs where they are missing and updates those that are older.
func (c *Client) Install(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*c.Timeout)
	defer cancel()
	var written []string
	for _, crd := range crds.All() {
		wrote, err := c.install(ctx, crd)
		if apierrors.IsForbidden(err) {
			return fmt.Errorf("you are not allowed to install the CustomResourceDefinition %s; ask an administrator to apply Refit's api/crds folder: %w", crd.Name, err)
		} else if err != nil {
			return fmt.Errorf("cannot install the CustomResourceDefinition %s: %w", crd.Name, err)
		}
		if wrote {
			written = append(written, crd.Name)
		}
	}
	for _, name := range written {
		err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			crd, err := c.crds.Get(ctx, name, metav1.GetOptions{})
			if err != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
				return false, err
			}
			if since := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established).LastTransitionTime; since.After(c.established) {
				c.established = since.Time
			}
			return true, nil
		})
		if err != nil {
			return fmt.Errorf("the CustomResourceDefinition %s did not become established: %w", name, err)
		}
	}
	return nil
}

// youth is how long after a CRD is established the API server holds up each creation of its kind, so that its
// peers can catch up. It holds each up for all of that time, however little is left.
const youth = 2 * time.Second

// outwaitYouth waits for what is left of that time after Install.
func (c *Client) outwaitYouth(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(min(time.Until(c.established.Add(youth)), youth)):
	}
}

func (c *Client) install(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) (bool, error) {
	stored, err := c.crds.Get(ctx, crd.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = c.crds.Create(ctx, crd, metav1.CreateOptions{FieldManager: FieldManager})
		if apierrors.IsAlreadyExists(err) {
			err = nil
		}
		return true, err
	case apierrors.IsForbidden(err):
		// An administrator may have installed it for a user who cannot see CRDs.
		if _, listErr := c.Rollouts.List(ctx, metav1.ListOptions{Limit: 1}); listErr == nil {
			return false, nil
		}
		return false, err
	case err != nil:
		return false, err
	case schemaOf(stored) >= schemaOf(crd):
		return !apihelpers.IsCRDConditionTrue(stored, apiextensionsv1.Established), nil
	}
	stored.Spec = crd.Spec
	metav1.SetMetaDataAnnotation(&stored.ObjectMeta, schemaAnnotation, crd.Annotations[schemaAnnotation])
	_, err = c.crds.Update(ctx, stored, metav1.UpdateOptions{FieldManager: FieldManager})
	return true, err
}

// schemaOf counts a missing or unreadable number as 0, the oldest.
func schemaOf(crd *apiextensionsv1.CustomResourceDefinition) int {
	n, _ := strconv.Atoi(crd.Annotations[schemaAnnotation])
	return n
}
