package placement_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/placement"
)

// production builds a cluster that is two thirds full and half upgraded, with
// services of 10 pods in 50 namespaces. If it is mixed, a tenth of the services
// each have anti-affinity, zone spread, and a selector with a zonal volume.
func production(size, podsEach int, mixed bool) *fleet.Fleet {
	f := fleet.New()
	for i := range size {
		options := []nodeOption{labelled(zone, fmt.Sprint(i%3)), labelled("pool", "main")}
		if i < size/2 {
			options = append(options, tainted("outdated", corev1.TaintEffectPreferNoSchedule))
		}
		node(fmt.Sprintf("n%04d", i), options...)(f)
	}
	for i := range size * podsEach {
		service, on := i/10, f.Nodes()[i%size]
		app := fmt.Sprintf("s%05d", service)
		name := fmt.Sprint(app, "-", i%10)
		options := []podOption{cpu(int64(2700 / podsEach)), wanting("memory", 64<<20), in(fmt.Sprint("team", service/10%50))}
		switch {
		case !mixed:
		case service%10 == 0:
			options = append(options, apart(term(app, host)))
		case service%10 == 1:
			options = append(options, spreadOver(zone))
		case service%10 == 2:
			options = append(options, selecting("pool", "main"), mounting(name), in("default"))
			volume(name, nil, nodeTerm(zone, "In", on.Labels[zone]))(f)
		}
		pod(name, on.Name, options...)(f)
	}
	return f
}

// BenchmarkPass is one planning pass: a new model, 30 drains under way and 5 trials.
func BenchmarkPass(b *testing.B) {
	for _, c := range []struct {
		size, podsEach int
		mixed          bool
	}{{300, 6, false}, {300, 6, true}, {5000, 30, false}, {5000, 30, true}} {
		b.Run(fmt.Sprintf("nodes=%d/pods=%d/mixed=%t", c.size, c.size*c.podsEach, c.mixed), func(b *testing.B) {
			f := production(c.size, c.podsEach, c.mixed)
			draining := f.Nodes()[29].Name
			b.ReportAllocs()
			for b.Loop() {
				m := placement.New(f, func(n *fleet.Node) bool { return n.Name <= draining })
				for i, n := range f.Nodes()[:35] {
					trial := m.Drain(n, f.PodsOn(n.Name))
					if len(trial.Order) != c.podsEach {
						b.Fatalf("not all fit: %s", outcome(trial.Results))
					}
					if i >= 30 {
						trial.Undo()
					}
				}
			}
		})
	}
}
