package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/preflight"
	"refit.dev/refit/internal/sim"
	"refit.dev/refit/test/scene"
)

// The timings of production, in which fixed delays hardly matter.
const (
	productionSteps = "stage=3m,restart=2m,podStop=5s"
	productionStart = 30 * time.Second
	databaseStart   = 10 * time.Minute
)

// model is a scenario as a scene with the timings of production. Strict weights can force the order of the names on it.
func (s scenario) model(b *testing.B, seed uint64, byName bool) *preflight.Scene {
	c, random := scene.New(b, 0), rand.New(rand.NewPCG(seed, 1))
	names, load := make([]string, s.nodes), map[string]int64{}
	for i := range names {
		names[i] = fmt.Sprintf("node-%04d", i)
		c.Node(names[i], func(n *corev1.Node) {
			if n.Labels[corev1.LabelHostname] = n.Name; byName {
				n.Annotations = map[string]string{api.AnnotationWeight: strconv.Itoa(-i)}
			}
		})
	}
	// As the scheduler does: the nodes with the fewest of its siblings, then the emptiest, then any.
	spread := func(pods int, milliCPU int64) (on []string) {
		siblings := map[string]int{}
		for range pods {
			random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
			node := slices.MinFunc(names, func(a, b string) int {
				return cmp.Or(cmp.Compare(siblings[a], siblings[b]), cmp.Compare(load[a], load[b]))
			})
			on, siblings[node], load[node] = append(on, node), siblings[node]+1, load[node]+milliCPU
		}
		return on
	}
	for i := range s.statefulSets {
		c.App(scene.App{
			Name: fmt.Sprint("database-", i), Kind: "StatefulSet", On: spread(statefulSize, 1000), MaxUnavailable: "1", MilliCPU: 1000, Start: databaseStart,
			Edit: func(_ int, p *corev1.Pod) {
				p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
					{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels}},
				}}}
			},
		})
	}
	for _, app := range s.services(seed) {
		c.App(scene.App{Name: app.Name, On: spread(int(app.Replicas), app.MilliCPU), MaxUnavailable: fmt.Sprint(serviceBudget, "%"), MilliCPU: app.MilliCPU, Start: productionStart})
	}
	return c.Scene(fmt.Sprint("maxUnavailable=", s.atOnce), "inPlace.steps.stage=stage")
}

// BenchmarkOrder compares the order that Refit chooses with that of the names, in virtual time. All else is the same.
func BenchmarkOrder(b *testing.B) {
	assume := sim.Assumptions{}
	if err := assume.Add(productionSteps); err != nil {
		b.Fatal(err)
	}
	for _, name := range []string{"stateless", "mixed", "large"} {
		for seed := uint64(1); seed <= 3; seed++ {
			b.Run(fmt.Sprintf("%s/seed%d", name, seed), func(b *testing.B) {
				minutes := func(byName bool) float64 {
					f := sim.Run(scenarios()[name].model(b, seed, byName), sim.Options{Rollouts: []string{poolName}, Start: scene.Now, Assume: assume, Effort: 100 * sim.Thorough})
					if !f.Complete || slices.ContainsFunc(f.Nodes, func(n sim.Node) bool { return n.Estimated }) {
						b.Fatalf("the model has not come to the end: %v %v", f.Left, f.Notes)
					}
					if byName && !slices.IsSortedFunc(f.Nodes, func(a, b sim.Node) int { return cmp.Compare(a.Name, b.Name) }) {
						b.Log("some nodes were passed over, because they could not start")
					}
					return time.Duration(f.Duration).Minutes()
				}
				for b.Loop() {
					own, named := minutes(false), minutes(true)
					b.ReportMetric(own, "refit-min")
					b.ReportMetric(named, "by-name-min")
					b.ReportMetric(own/named, "ratio")
				}
			})
		}
	}
}
