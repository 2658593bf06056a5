//go:build providers

package karpenter

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/provider"
	"refit.dev/refit/test/providers/contract"
	"refit.dev/refit/test/providers/karpenter/rig"
)

func TestContract(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "contract", Nodes: 3})
	contract.Run(t, contract.Rig{
		Open: func(fuse *contract.Fuse) provider.Provider {
			return s.open(func(next http.RoundTripper) http.RoundTripper { return fuse.Guard(next, contract.NotGet) }, s.Name)
		},
		Nodes:          s.machines,
		Census:         s.census,
		ChangeTemplate: s.ChangeTemplate,
		Starve:         s.removeClass,
		ChoosesZone:    true,
	})
}

func (s *scene) removeClass(ctx context.Context) (words string, feed func(context.Context) error, err error) {
	if err := counterpart.NodeClasses.Delete(ctx, s.Name, metav1.DeleteOptions{}); err != nil {
		return "", nil, err
	}
	feed = func(ctx context.Context) error { return s.CreateClass(ctx, 0) }
	return "NodeClass not found", feed, cluster.Await(ctx, "the NodePool to miss its class", func(ctx context.Context) error {
		pool, err := counterpart.NodePools.Get(ctx, s.Name, metav1.GetOptions{})
		if err == nil && rig.Is(*pool, "Ready") {
			err = fmt.Errorf("%s is ready", s.Name)
		}
		return err
	})
}
