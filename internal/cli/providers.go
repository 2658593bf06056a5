package cli

import (
	"context"
	"fmt"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/provider"
	"refit.dev/refit/internal/provider/awsautoscaling"
	"refit.dev/refit/internal/provider/clusterapi"
	"refit.dev/refit/internal/provider/command"
	"refit.dev/refit/internal/provider/karpenter"
)

// providers returns what opens a rollout's provider for the cluster of this client. That is for one goroutine.
func (a *app) providers(client *kube.Client) func(context.Context, string, api.Replace) (provider.Provider, error) {
	// This provider remembers the writes that AWS's reads do not show yet, so a retry must not make it anew.
	groups := map[string]provider.Provider{}
	return func(ctx context.Context, rollout string, spec api.Replace) (provider.Provider, error) {
		switch {
		case spec.Command != nil:
			return command.New(*spec.Command, command.Local), nil
		case spec.ClusterAPI != nil:
			return clusterapi.New(*spec.ClusterAPI, rollout, client.Config, a.connection.rules())
		case spec.Karpenter != nil:
			return karpenter.New(*spec.Karpenter, client.Config)
		case spec.AWSAutoScaling != nil:
			key := fmt.Sprintf("%#v", *spec.AWSAutoScaling)
			if groups[key] == nil {
				p, err := awsautoscaling.New(ctx, *spec.AWSAutoScaling)
				if err != nil {
					return nil, err
				}
				groups[key] = p
			}
			return groups[key], nil
		}
		return nil, fmt.Errorf("this Refit has no provider %q", spec.Provider)
	}
}
