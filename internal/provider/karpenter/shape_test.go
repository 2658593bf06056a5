package karpenter

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"
)

// These choices need a cloud with more labels and offerings than KWOK has.
func TestNarrow(t *testing.T) {
	old := shape{
		Labels: map[string]string{
			corev1.LabelTopologyZone: "a", "topology.k8s.aws/zone-id": "az1", labelCapacityType: "spot",
			corev1.LabelInstanceTypeStable: "m5.2xlarge", corev1.LabelArchStable: "amd64", "karpenter.k8s.aws/instance-generation": "5",
		},
		Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8")},
	}
	for _, c := range []struct {
		name, requirement string
		shortages         int
		pins, cpu         string
	}{
		{"all is allowed", `{key: karpenter.k8s.aws/instance-generation, operator: Gte, values: ["5"]}`, 0, "a amd64 m5.2xlarge spot", "0"},
		{"a shortage frees all but the zone and size", `{key: team, operator: Exists}`, 2, "a", "7200m"},
		{"a newer generation", `{key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["5"]}`, 0, "a amd64 spot", "7200m"},
		{"perhaps only smaller types", `{key: karpenter.k8s.aws/instance-generation, operator: Lt, values: ["5"]}`, 1, "a", "3600m"},
		{"a label that the old type lacks", `{key: karpenter.k8s.aws/instance-gpu-count, operator: Exists}`, 0, "a amd64 spot", "7200m"},
		{"another architecture, by its old name", `{key: beta.kubernetes.io/arch, operator: NotIn, values: [amd64]}`, 0, "a spot", "7200m"},
		{"another zone, by its ID", `{key: topology.k8s.aws/zone-id, operator: NotIn, values: [az1]}`, 0, "amd64 m5.2xlarge spot", "0"},
		{"another capacity type", `{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}`, 0, "a amd64 m5.2xlarge on-demand", "0"},
	} {
		var pool template
		text := fmt.Sprintf("spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [%s]}", c.requirement)
		if err := yaml.Unmarshal([]byte(text), &pool); err != nil {
			t.Fatal(err)
		}
		wanted, requests := old.narrow(pool, c.shortages)
		var pins []string
		for _, r := range wanted {
			if r.Operator == "In" {
				pins = append(pins, r.Values...)
			}
		}
		slices.Sort(pins)
		if got := strings.Join(pins, " "); got != c.pins || requests.Cpu().String() != c.cpu {
			t.Errorf("%s: it asks for %q with %s CPU, want %q with %s", c.name, got, requests.Cpu(), c.pins, c.cpu)
		}
	}
}
