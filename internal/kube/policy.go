package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
)

// StorePolicy makes the cluster's RolloutPolicy have exactly this spec.
func (c *Client) StorePolicy(ctx context.Context, policy *api.RolloutPolicy) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	return insist(func() error {
		stored, err := c.Policies.Get(ctx, policy.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = c.Policies.Create(ctx, policy, metav1.CreateOptions{FieldManager: FieldManager, FieldValidation: metav1.FieldValidationStrict})
		} else if err == nil {
			stored.Spec = policy.Spec
			addMetadata(&stored.ObjectMeta, &policy.ObjectMeta)
			_, err = c.Policies.Update(ctx, stored, metav1.UpdateOptions{FieldManager: FieldManager, FieldValidation: metav1.FieldValidationStrict})
		}
		return err
	})
}
