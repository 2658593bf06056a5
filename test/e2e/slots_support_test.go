package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
)

// slotQuiet is how long a test looks for something that must not happen. It
// exceeds the time from a free slot to a restart on an idle machine.
const slotQuiet = 2500 * time.Millisecond

// slotCase runs a subtest in a cluster that it shares with those before it.
func (c *cluster) slotCase(name string, run func(*cluster)) {
	c.t.Helper()
	c.t.Run(name, func(t *testing.T) { run(c.in(t)) })
}

// slotPool adds a node for each spec to a pool, and returns the names: pool-1
// and so on, where a spec has none.
func (c *cluster) slotPool(pool string, specs ...sandbox.NodeSpec) []string {
	c.t.Helper()
	var names []string
	for i := range specs {
		if specs[i].Name == "" {
			specs[i].Name = fmt.Sprintf("%s-%d", pool, i+1)
		}
		specs[i].Labels = labels.Merge(specs[i].Labels, labels.Set{poolLabel: pool})
		names = append(names, specs[i].Name)
	}
	c.addNodes(specs...)
	return names
}

func slotAlike(count int, spec sandbox.NodeSpec) []sandbox.NodeSpec {
	return slices.Repeat([]sandbox.NodeSpec{spec}, count)
}

func slotsExcept(nodes []string, without ...string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return slices.Contains(without, node) })
}

// slotBefore puts lines in front of a step's script.
func slotBefore(step api.Step, lines string) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) {
		steps := &r.Spec.InPlace.Steps
		script := map[api.Step]*string{api.StepVersion: &steps.Version, api.StepStage: &steps.Stage, api.StepApply: &steps.Apply}[step]
		*script = lines + "\n" + *script
	}
}

func slotFailures(count int32) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) { r.Spec.MaxFailures = &count }
}

// slotRestartTimeout leaves the apply step, whose limit defaults to the same, time enough.
func slotRestartTimeout(d time.Duration) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) {
		r.Spec.InPlace.RestartTimeout = &metav1.Duration{Duration: d}
		r.Spec.InPlace.StepTimeouts.Apply = &metav1.Duration{Duration: waitLimit}
	}
}

// slotRestartOrder names the node of each restart among these, the earliest first.
func (c *cluster) slotRestartOrder(nodes ...string) []string {
	var restarts []sandbox.Restart
	for _, node := range nodes {
		restarts = append(restarts, c.Machine(node).Restarts()...)
	}
	slices.SortFunc(restarts, func(a, b sandbox.Restart) int { return a.Time.Compare(b.Time) })
	var order []string
	for _, r := range restarts {
		order = append(order, r.Node)
	}
	return order
}

// slotAwaitRestart waits for the first restart among the nodes, and returns its node.
func (c *cluster) slotAwaitRestart(nodes ...string) string {
	c.t.Helper()
	c.eventually("a restart has begun", func() error {
		if len(c.slotRestartOrder(nodes...)) == 0 {
			return fmt.Errorf("none of %v has", nodes)
		}
		return nil
	})
	return c.slotRestartOrder(nodes...)[0]
}

// slotStayCordoned checks that, for a while, just these among a pool's nodes are cordoned.
func (c *cluster) slotStayCordoned(pool []string, want ...string) {
	c.t.Helper()
	c.consistently(fmt.Sprintf("just %v are cordoned", want), slotQuiet, func() error {
		for _, node := range pool {
			if cordoned := c.node(node).Spec.Unschedulable; cordoned != slices.Contains(want, node) {
				return fmt.Errorf("%s has unschedulable: %t", node, cordoned)
			}
		}
		return nil
	})
}

// slotWantKept checks that a node has failed and is out of service.
func (c *cluster) slotWantKept(node string) {
	c.t.Helper()
	c.slotWantState(api.NodeFailed, node)
	if !c.node(node).Spec.Unschedulable {
		c.t.Errorf("%s is uncordoned although nobody knows its state", node)
	}
}

func (c *cluster) slotWantState(state api.NodeState, nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		if got := c.node(node).Labels[api.LabelState]; got != string(state) {
			c.t.Errorf("%s has the state %q, want %s", node, got, state)
		}
	}
}

// slotWantPeak checks the most nodes of a pool that were down at once. It needs the judge.
func (c *cluster) slotWantPeak(pool string, want int) {
	c.t.Helper()
	if peak := c.report().PeakDown(labels.Set{poolLabel: pool}); peak != want {
		c.t.Errorf("%d nodes of %s were down at once, want %d", peak, pool, want)
	}
}

func (c *cluster) slotWantNotStaged(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		if stages := c.Machine(node).Stages(); len(stages) > 0 {
			c.t.Errorf("%s was staged %d times, want never", node, len(stages))
		}
	}
}

// slotJournal is a file to which steps add lines.
type slotJournal struct {
	c    *cluster
	path string
}

func (c *cluster) newSlotJournal() slotJournal {
	c.t.Helper()
	file, err := os.CreateTemp(c.Dir, "journal-")
	c.must(err)
	c.must(file.Close())
	return slotJournal{c: c, path: file.Name()}
}

// add is a line of script that adds text, with its variables expanded.
func (j slotJournal) add(text string) string {
	return fmt.Sprintf(`printf '%%s\n' "%s" >>'%s'`+"\n", text, j.path)
}

// length is a shell expression for the number of lines.
func (j slotJournal) length() string { return fmt.Sprintf(`$(wc -l <'%s')`, j.path) }

func (j slotJournal) lines() []string {
	j.c.t.Helper()
	text, err := os.ReadFile(j.path)
	j.c.must(err)
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// slotHistory holds every version of every Node since it was started.
type slotHistory struct {
	c        *cluster
	mu       sync.Mutex
	versions []*corev1.Node
}

func (c *cluster) newSlotHistory() *slotHistory {
	c.t.Helper()
	// A watch without a resource version waits for the server's cache to be current, which etcd 3.4 cannot confirm.
	list, err := c.Client.CoreV1().Nodes().List(c.ctx(), metav1.ListOptions{})
	c.must(err)
	w, err := c.Client.CoreV1().Nodes().Watch(c.ctx(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	c.must(err)
	h, done := &slotHistory{c: c}, make(chan struct{})
	for i := range list.Items {
		h.versions = append(h.versions, &list.Items[i])
	}
	go func() {
		defer close(done)
		for event := range w.ResultChan() {
			if node, ok := event.Object.(*corev1.Node); ok {
				h.mu.Lock()
				h.versions = append(h.versions, node)
				h.mu.Unlock()
			}
		}
	}()
	c.t.Cleanup(func() {
		w.Stop()
		<-done
	})
	return h
}

// upTo returns the versions of all nodes once they include the present one of this node.
func (h *slotHistory) upTo(node string) []*corev1.Node {
	h.c.t.Helper()
	present := h.c.node(node).ResourceVersion
	var versions []*corev1.Node
	h.c.eventually("the watch has caught up with "+node, func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		versions = slices.Clone(h.versions)
		if !slices.ContainsFunc(versions, func(n *corev1.Node) bool { return n.ResourceVersion == present }) {
			return errors.New("it has not")
		}
		return nil
	})
	return versions
}

// of returns the versions of one node.
func (h *slotHistory) of(node string) []*corev1.Node {
	h.c.t.Helper()
	return slices.DeleteFunc(h.upTo(node), func(n *corev1.Node) bool { return n.Name != node })
}

// wantNeverMarked checks that nodes had none of Refit's temporary changes at any time.
func (h *slotHistory) wantNeverMarked(nodes ...string) {
	h.c.t.Helper()
	for _, node := range nodes {
		for _, version := range h.of(node) {
			if marks := temporaryMarks(version); len(marks) > 0 {
				h.c.t.Errorf("%s was given %v", node, marks)
				break
			}
		}
	}
}

func slotSteered(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == api.TaintOutdated && t.Effect == corev1.TaintEffectPreferNoSchedule
	})
}
