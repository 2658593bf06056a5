package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const listTimeout = 30 * time.Second

// List fetches the text of a list of versions.
func (r Runner) List(ctx context.Context, f *api.Follow) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if from := f.ConfigMap; from != nil {
		found, err := r.Cluster.CoreV1().ConfigMaps(from.Namespace).Get(ctx, from.Name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		key := cmp.Or(from.Key, "versions")
		if text, ok := found.Data[key]; ok {
			return text, nil
		}
		return "", fmt.Errorf("the ConfigMap %s/%s has no key %q", from.Namespace, from.Name, key)
	}
	a, err := r.send(ctx, api.Endpoint{URL: f.URL, CABundle: f.CABundle}, &fleet.Values{}, request{method: http.MethodGet, header: http.Header{}})
	switch {
	case err != nil:
		return "", err
	case !a.ok():
		return "", errors.New(a.String())
	case len(a.body) >= maxBody:
		return "", fmt.Errorf("it is longer than %d MiB", maxBody>>20)
	}
	list := string(a.body)
	if _, err := fleet.Newest(list, f); err != nil {
		// It may be a complaint in spite of its status, and a line of it will be quoted.
		list = a.secrets.hide(list)
	}
	return list, nil
}
