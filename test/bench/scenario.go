package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"refit.dev/refit/test/providers/karpenter/rig"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

const (
	stageTime     = 4 * time.Second
	rebootTime    = 5 * time.Second
	createTime    = 8 * time.Second
	podStop       = time.Second
	serviceStart  = 2 * time.Second
	statefulStart = 12 * time.Second

	smallestService = 3
	serviceBudget   = 25 // percent, rounded up
	statefulSize    = 4

	poolKey, poolName      = "pool", "workers"
	oldVersion, newVersion = "1.0", "2.0"
)

// scenario is one of the benchmark's workloads.
type scenario struct {
	name           string
	nodes, atOnce  int
	servicePods    int
	largestService int
	statefulSets   int
	// replaces means that atOnce is a surge, and each node gets a new machine.
	replaces bool
	// maxRatio is Refit's target, as a share of the plain loop's time, if any.
	maxRatio float64
	// medianOfFloor and medianOfPlain are targets for the median over the seeds.
	medianOfFloor, medianOfPlain float64
}

func scenarios() map[string]scenario {
	return map[string]scenario{
		"stateless": {name: "stateless", nodes: 40, atOnce: 4, servicePods: 400, largestService: 24, maxRatio: 0.65, medianOfFloor: 1.15},
		"mixed":     {name: "mixed", nodes: 40, atOnce: 6, servicePods: 360, largestService: 24, statefulSets: 8, maxRatio: 0.6, medianOfFloor: 1.35},
		"replace":   {name: "replace", nodes: 40, atOnce: 4, servicePods: 400, largestService: 24, replaces: true},
		"large":     {name: "large", nodes: 300, atOnce: 30, servicePods: 1500, largestService: 40, medianOfPlain: 0.55},
		"fleet":     {name: "fleet", nodes: 1000, atOnce: 20, servicePods: 9010, largestService: 40},
	}
}

// scaled shrinks a scenario, but leaves room to drain it.
func (s scenario) scaled(factor float64) scenario {
	scale := func(n int) int { return int(math.Ceil(float64(n) * factor)) }
	s.atOnce, s.servicePods, s.statefulSets = scale(s.atOnce), scale(s.servicePods), scale(s.statefulSets)
	s.nodes = max(scale(s.nodes), statefulSize+s.atOnce)
	return s
}

func (s scenario) nodeSpecs() []sandbox.NodeSpec {
	return sandbox.Pool(s.nodes, sandbox.NodeSpec{
		Name:       "node",
		Labels:     map[string]string{poolKey: poolName, rig.LabelTemplate: "1"},
		CPUs:       8,
		Version:    oldVersion,
		StageTime:  stageTime,
		RebootTime: rebootTime,
	}, "a", "b", "c")
}

// services draws Deployments until they have about servicePods pods in all.
func (s scenario) services(seed uint64) []workload.App {
	random := rand.New(rand.NewPCG(seed, 0))
	var apps []workload.App
	for left := s.servicePods; left >= smallestService; {
		size := min(left, smallestService+random.IntN(s.largestService-smallestService+1))
		apps = append(apps, workload.App{
			Name:     fmt.Sprintf("service-%02d", len(apps)+1),
			Replicas: int32(size),
			MilliCPU: 300 + random.Int64N(401),
			Start:    serviceStart,
			Stop:     podStop,
		})
		left -= size
	}
	return apps
}

func (s scenario) objects(seed uint64) []workload.Object {
	objects := []workload.Object{workload.App{Name: "agent"}.DaemonSet()}
	for i := range s.statefulSets {
		app := workload.App{
			Name:       fmt.Sprintf("database-%d", i+1),
			Replicas:   statefulSize,
			MilliCPU:   1000,
			Start:      statefulStart,
			Stop:       podStop,
			OnePerNode: true,
		}
		objects = append(objects, app.StatefulSet(), app.MaxUnavailable("1"))
	}
	services := s.services(seed)
	for i := range services {
		objects = append(objects, services[i].Deployment(), services[i].MaxUnavailable(fmt.Sprintf("%d%%", serviceBudget)))
	}
	return objects
}

// floor is the larger of two times: the slots or the surge cycling through all nodes,
// with the first stop overlapping any staging, and the slowest budget cycling through its pods.
func (s scenario) floor(seed uint64) time.Duration {
	floor := rounds(s.nodes, s.atOnce, podStop+rebootTime) + max(0, stageTime-podStop)
	if s.replaces {
		floor = rounds(s.nodes, s.atOnce, createTime+podStop)
	}
	services := s.services(seed)
	for i := range services {
		// A Deployment's new pod starts while the old one stops.
		size := int(services[i].Replicas)
		floor = max(floor, rounds(size, divideUp(size*serviceBudget, 100), serviceStart))
	}
	if s.statefulSets > 0 {
		floor = max(floor, rounds(statefulSize, 1, podStop+statefulStart))
	}
	return floor
}

func rounds(items, atOnce int, each time.Duration) time.Duration {
	return time.Duration(divideUp(items, atOnce)) * each
}

func divideUp(a, b int) int {
	return (a + b - 1) / b
}
