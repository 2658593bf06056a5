package e2e

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

// cloudPool is a pool whose machines come from a cloud of its own. Its nodes are NAME-1 and so on.
type cloudPool struct {
	*sandbox.Cloud
	c    *cluster
	name string
	size int
}

func (c *cluster) addCloudPool(name string, size int, zones ...string) cloudPool {
	c.t.Helper()
	spec := sandbox.NodeSpec{Name: name, Labels: map[string]string{poolLabel: name}}
	machines, err := c.AddNodes(c.ctx(), sandbox.Pool(size, spec, zones...)...)
	c.must(err)
	spec.Version = newVersion
	return cloudPool{Cloud: c.NewCloud(name, sandbox.Template{NodeSpec: spec, BootTime: 300 * time.Millisecond}, machines...), c: c, name: name, size: size}
}

// file writes the rollout that replaces the pool's nodes until they report newVersion.
func (p cloudPool) file(mutate ...func(*api.NodeRollout)) string {
	p.c.t.Helper()
	return p.c.rolloutFile(append([]func(*api.NodeRollout){forPool(p.name), func(r *api.NodeRollout) {
		r.Spec.Strategy, r.Spec.InPlace, r.Spec.Replace = api.StrategyReplace, nil, p.provider()
		r.Spec.Target = api.Target{Versions: api.Versions{OSImage: sandbox.OSImagePrefix + newVersion}}
	}}, mutate...)...)
}

func (p cloudPool) provider() *api.Replace {
	return &api.Replace{Provider: api.ProviderCommand, Command: &api.Command{Create: p.Create, Delete: p.Delete}}
}

func surge(nodes int32) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) { r.Spec.MaxSurge = new(intstr.FromInt32(nodes)) }
}

func (p cloudPool) labels() labels.Set { return labels.Set{poolLabel: p.name} }

// serve runs a Deployment on the pool, with a budget that lets one pod go at a time.
func (p cloudPool) serve(replicas int32, milliCPU int64) {
	p.c.t.Helper()
	app := workload.App{Name: p.name, Replicas: replicas, MilliCPU: milliCPU, NodeSelector: p.labels()}
	p.c.deploy(app.Deployment(), app.MaxUnavailable("1"))
}

func (p cloudPool) nodes() []corev1.Node {
	p.c.t.Helper()
	list, err := p.c.Client.CoreV1().Nodes().List(p.c.ctx(), metav1.ListOptions{LabelSelector: p.labels().String()})
	p.c.must(err)
	return list.Items
}

// wantEnd checks the versions of the pool's machines in any order, that each has a node
// and each node a machine, and how many machines were made.
func (p cloudPool) wantEnd(made int, versions ...string) {
	p.c.t.Helper()
	ledger := p.Ledger()
	var names, have []string
	for _, n := range p.nodes() {
		names = append(names, n.Name)
	}
	for _, name := range ledger.Alive {
		have = append(have, p.c.Machine(name).Version())
	}
	if slices.Sort(have); !slices.Equal(have, versions) || !slices.Equal(names, ledger.Alive) || ledger.Made != made {
		p.c.t.Errorf("%s has the nodes %v, and machines %+v at %v; want %v, with %d made", p.name, names, ledger, have, versions, made)
	}
}

// wantReplaced checks that each machine has had exactly one successor.
func (p cloudPool) wantReplaced() {
	p.c.t.Helper()
	p.wantEnd(p.size, slices.Repeat([]string{newVersion}, p.size)...)
}

// wantWithin checks that the pool never lacked more than unavailable nodes, nor had more than surge machines extra.
func (p cloudPool) wantWithin(unavailable, surge int) {
	p.c.t.Helper()
	if usable, _ := p.c.report().Extremes(p.labels()); usable < p.size-unavailable || p.Ledger().Peak > p.size+surge {
		p.c.t.Errorf("%s of %d had as few as %d nodes in service, and as many as %d machines", p.name, p.size, usable, p.Ledger().Peak)
	}
}

// wantSafeReplacement checks that no budget was breached, no machine ended under
// pods or in service, and nothing temporary is left.
func (c *cluster) wantSafeReplacement() {
	c.t.Helper()
	report := c.report()
	if err := report.Violations(); err != nil {
		c.t.Error(err)
	}
	for _, r := range report.Restarts {
		if !r.Cordoned && r.ReadErr == nil {
			c.t.Errorf("%s was not cordoned when its machine went", r.Node)
		}
	}
	c.wantNoMarks()
	c.wantNoPodDeletes()
	if records := c.adminKubectl("get", "nodeupgrades", "-o", "jsonpath={.items[*].metadata.finalizers}"); records != "" {
		c.t.Errorf("records still have the finalizers %s", records)
	}
}

func (c *cluster) wantNoneUnschedulable() {
	c.t.Helper()
	if pods := c.report().Unschedulable; len(pods) > 0 {
		c.t.Errorf("the scheduler found no node for %v", pods)
	}
}

// awaitArrival waits until a node has joined and has been marked as new.
func (c *cluster) awaitArrival(name string) (node *corev1.Node) {
	c.t.Helper()
	c.eventually(name+" arrives", func() (err error) {
		if node, err = c.Client.CoreV1().Nodes().Get(c.ctx(), name, metav1.GetOptions{}); err == nil && node.Annotations[api.AnnotationArrival] == "" {
			return fmt.Errorf("it has the annotations %v", node.Annotations)
		}
		return err
	})
	return node
}
