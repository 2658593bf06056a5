package observe

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "refit.dev/refit/api/v1alpha1"
)

// Uninstalled reports whether the cluster lacks the kind NodeRollout, as it does before the first apply.
func (v *View) Uninstalled() bool {
	return slices.ContainsFunc(v.feeds, func(f *feed) bool { return f.name == api.KindNodeRollout && apierrors.IsNotFound(f.fault) })
}
