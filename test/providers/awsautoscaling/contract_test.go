//go:build providers

package awsautoscaling

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"refit.dev/refit/internal/provider"
	"refit.dev/refit/test/providers/contract"
)

const noCapacity = "there is no m5.large to be had in this zone"

// The group is at both of its limits, so that the crashes hit the changes to those too.
func TestContract(t *testing.T) {
	t.Parallel()
	size := sizes{3, 3, 3}
	b := newBridge(newRig(t, size))
	contract.Run(t, contract.Rig{
		Open:  func(fuse *contract.Fuse) provider.Provider { return b.open(fuse) },
		Nodes: b.liveNodes,
		Census: func(context.Context) (contract.Census, error) {
			g, groupErr := readGroup(b.name)
			all, err := instancesOf(b.templateID)
			left := append(marks(g, all), g.Suspended...)
			if g.MinSize != size.min || g.MaxSize != size.max {
				left = append(left, fmt.Sprintf("the limits %d and %d", g.MinSize, g.MaxSize))
			}
			return contract.Census{Machines: len(alive(all)), Wanted: g.DesiredCapacity, Born: len(all), Marks: left}, errors.Join(groupErr, err)
		},
		ChangeTemplate: func(context.Context) error { return b.changeTemplate() },
		Starve: func(context.Context) (string, func(context.Context) error, error) {
			b.play(on("RunInstances", failWith(http.StatusInternalServerError, "InsufficientInstanceCapacity", noCapacity)))
			return noCapacity, func(context.Context) error { b.play(nil); return nil }, nil
		},
		ChoosesZone: true,
	})
}
