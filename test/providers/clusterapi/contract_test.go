//go:build providers

package clusterapi

import (
	"context"
	"testing"

	"refit.dev/refit/test/providers/contract"
)

func TestContract(t *testing.T) {
	t.Parallel()
	p := newPool(t, hurried, 3)
	contract.Run(t, contract.Rig{
		Open:   p.open,
		Nodes:  p.nodes,
		Census: p.census,
		ChangeTemplate: func(context.Context) error {
			p.setImage("2")
			return nil
		},
		Starve: func(context.Context) (string, func(context.Context) error, error) {
			feed := p.starve()
			return noCapacity, func(context.Context) error { feed(); return nil }, nil
		},
	})
}
