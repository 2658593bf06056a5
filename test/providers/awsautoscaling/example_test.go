//go:build providers

package awsautoscaling

import (
	"testing"

	"refit.dev/refit/test/providers/contract"
)

func TestExample(t *testing.T) {
	t.Parallel()
	size := sizes{3, 3, 3}
	b := newBridge(newRig(t, size))
	b.must(b.changeTemplate())
	contract.Example{
		File: "awsautoscaling.yaml", Names: []string{"workers-general, workers-memory", b.name},
		Cluster: b.cluster, Pool: map[string]string{poolLabel: "workers"}, Env: append([]string{"AWS_ENDPOINT_URL=" + b.url}, awsEnv...),
	}.Run(t)
	b.wantGroup(size)
	b.mu.Lock()
	defer b.mu.Unlock()
	all, zones := b.born(), map[string]bool{}
	for _, i := range alive(all) {
		if zones[i.Zone] = true; i.version() != "2" {
			t.Errorf("%s has version %s of the template", i.ID, i.version())
		}
	}
	if len(all) != 6 || b.peak != 5 || len(zones) != 3 {
		t.Errorf("there have been %d instances, %d at once, and they end in the zones %v", len(all), b.peak, zones)
	}
}
