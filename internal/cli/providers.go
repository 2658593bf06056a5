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

// providers returns what opens a rollout's provider for the cluster of this client.
func (a *app) providers(client *kube.Client) func(context.Context, string, api.Replace) (provider.Provider, error) {
	return func(ctx context.Context, rollout string, spec api.Replace) (provider.Provider, error) {
		switch {
		case spec.Command != nil:
			return command.New(*spec.Command, command.Local), nil
		case spec.ClusterAPI != nil:
			return clusterapi.New(*spec.ClusterAPI, rollout, client.Config, a.connection.rules())
		case spec.Karpenter != nil:
			return karpenter.New(*spec.Karpenter, client.Config)
		case spec.AWSAutoScaling != nil:
			return awsautoscaling.New(ctx, *spec.AWSAutoScaling)
		}
		return nil, fmt.Errorf("this Refit has no provider %q", spec.Provider)
	}
}
