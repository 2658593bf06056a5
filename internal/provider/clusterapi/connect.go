package clusterapi

import (
	"errors"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	api "refit.dev/refit/api/v1alpha1"
)

// management returns the settings for the management cluster. It avoids client-go's
// deferred loading, which takes an empty kubeconfig in a pod to mean that pod's cluster.
func management(own *rest.Config, rules *clientcmd.ClientConfigLoadingRules, spec api.ClusterAPI) (*rest.Config, error) {
	switch {
	case spec.Kubeconfig != "":
		rules = &clientcmd.ClientConfigLoadingRules{ExplicitPath: spec.Kubeconfig}
	case spec.Context == "":
		return own, nil
	case rules == nil:
		return nil, errors.New("a context is given, but no kubeconfig")
	}
	file, err := rules.Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, spec.Context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("the kubeconfig has no current context")
	}
	return config, err
}
