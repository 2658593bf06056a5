package placement

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/placement"
)

// defaultSeeds is enough for every filter to occur.
const defaultSeeds = 30

var (
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many random clusters to try")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first one")
)

// refusals are the scheduler's words for each filter that the model has.
var refusals = []string{
	"Insufficient cpu",
	"Insufficient memory",
	"Insufficient ephemeral-storage",
	"Insufficient " + string(gpu),
	"Too many pods",
	"were unschedulable",
	"didn't match Pod's node affinity/selector",
	"didn't have free ports",
	"didn't match PersistentVolume's node affinity",
	"had no available volume zone",
	"didn't match pod affinity rules",
	"didn't match pod anti-affinity rules",
	"didn't satisfy existing pods anti-affinity rules",
	"didn't match pod topology spread constraints",
	"missing required label",
}

// untolerated is counted in the model's words: the scheduler always meets the barrier's taint.
const untolerated = "the taint " + dedicated

func TestModelAgreesWithScheduler(t *testing.T) {
	c := startCluster(t)
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w := newWorld(seed)
			f := c.load(t, w)
			r := &replay{cluster: c, world: w, seen: seen}
			m := placement.New(f, func(n *fleet.Node) bool { return slices.Contains(w.victims, n.Name) })
			for _, victim := range w.victims {
				pods := slices.DeleteFunc(slices.Clone(f.PodsOn(victim)), func(p *fleet.Pod) bool { return p.Finished() || p.Terminating() })
				// Budgets make a real drain anything between all at once and one by one.
				for batch := range slices.Chunk(pods, pick(w.dice, 1, 3, 100)) {
					r.drain(t, m.Drain(f.Node(victim), batch))
				}
			}
		})
		if t.Failed() {
			return
		}
	}
	verdicts := []string{placement.Fits.String(), placement.Bound.String(), placement.NoRoom.String()}
	for _, kind := range slices.Concat(verdicts, refusals, []string{untolerated}) {
		t.Logf("%5d %s", seen[kind], kind)
		if seen[kind] == 0 && *seeds >= defaultSeeds {
			t.Errorf("no pod met %q, so nothing has tested it", kind)
		}
	}
}

// replay does to the real cluster what the model did to its own.
type replay struct {
	*cluster
	world *world
	seen  map[string]int
}

// drain removes a trial's pods and creates their successors one at a time. The
// scheduler must accept each that fits on the model's very node, and then find
// no node at all for the others.
func (r *replay) drain(t *testing.T, trial *placement.Trial) {
	for _, result := range trial.Results {
		r.remove(t, result.Pod.Namespace, result.Pod.Name)
		r.seen[result.Verdict.String()]++
	}
	r.catchUp(t, r.world)
	for _, i := range trial.Order {
		result := trial.Results[i]
		p := r.successor(result.Pod, pin(result.Node))
		if node, refusal := r.schedule(t, p, true); node != result.Node {
			t.Fatalf("the model puts %s on %s, and the scheduler says: %s\n%s", result.Pod.Ref(), result.Node, refusal, must(yaml.Marshal(p))(t))
		}
	}
	for i, result := range trial.Results {
		if !slices.Contains(trial.Order, i) {
			r.refuse(t, result)
		}
	}
}

func (r *replay) refuse(t *testing.T, result placement.Result) {
	if result.Verdict != placement.Bound && result.Verdict != placement.NoRoom {
		t.Fatalf("%s was not placed, yet its verdict is %s: %s", result.Pod.Ref(), result.Verdict, result.Detail)
	}
	p := r.successor(result.Pod, open)
	node, refusal := r.schedule(t, p, false)
	if node != "" {
		t.Fatalf("the scheduler puts %s on %s, and the model says %s: %s\n%s", result.Pod.Ref(), node, result.Verdict, result.Detail, must(yaml.Marshal(p))(t))
	}
	// Left pending, it could take a node later on.
	r.remove(t, p.Namespace, p.Name)
	for _, words := range refusals {
		if strings.Contains(refusal, words) {
			r.seen[words]++
		}
	}
	if strings.Contains(result.Detail, untolerated) {
		r.seen[untolerated]++
	}
}

// successor is a new pod from the old one's template, which also needs this resource.
func (r *replay) successor(old *fleet.Pod, needs corev1.ResourceName) *corev1.Pod {
	p := r.world.pods[slices.IndexFunc(r.world.pods, func(p *corev1.Pod) bool { return p.Name == old.Name })].DeepCopy()
	p.Name, p.Spec.NodeName = r.unique(p.Name), ""
	request(&p.Spec.Containers[0], needs)
	return p
}
