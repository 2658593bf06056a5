package cli

import (
	"context"
	"fmt"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/provider"
	"refit.dev/refit/internal/provider/command"
)

// providers returns what opens a rollout's provider for the cluster of this client.
func (a *app) providers(client *kube.Client) func(context.Context, api.Replace) (provider.Provider, error) {
	return func(ctx context.Context, spec api.Replace) (provider.Provider, error) {
		switch {
		case spec.Command != nil:
			return command.New(*spec.Command, command.Local), nil
		}
		return nil, fmt.Errorf("this Refit has no provider %q", spec.Provider)
	}
}
