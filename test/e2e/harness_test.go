package e2e

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

const (
	// poolLabel holds the name of a node's pool, which is also its rollout's.
	poolLabel   = "pool"
	defaultPool = "workers"
	// Machines start at oldVersion, and rollouts aim at newVersion.
	oldVersion = "1"
	newVersion = "2"
)

// goesFirst are the annotations of a node that is upgraded before the others.
var goesFirst = map[string]string{api.AnnotationWeight: "1"}

// clusterSlots caps the control planes that are alive at once.
var clusterSlots = make(chan struct{}, 4)

// cluster is a sandbox that belongs to a test. Its methods fail that test on
// any error, so they are for the test's own goroutine.
type cluster struct {
	*sandbox.Cluster
	t      *testing.T
	binary string
	// judge is nil until startJudge.
	judge *audit.Judge
}

// newCluster starts a cluster whose default pool has the nodes worker-1 and so on.
func newCluster(t *testing.T, nodes int) *cluster {
	t.Helper()
	return newClusterWith(t, sandbox.Options{}, sandbox.Pool(nodes, sandbox.NodeSpec{Name: "worker"})...)
}

// newClusterWith starts a cluster with these nodes, as addNodes would add them.
// A test may have only one cluster, or it could wait for its own slot.
func newClusterWith(t *testing.T, options sandbox.Options, nodes ...sandbox.NodeSpec) *cluster {
	t.Helper()
	binary, err := sandbox.BuildRefit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	clusterSlots <- struct{}{}
	t.Cleanup(func() { <-clusterSlots })
	c := &cluster{Cluster: sandbox.New(t, options), t: t, binary: binary}
	if len(nodes) > 0 {
		c.addNodes(nodes...)
	}
	return c
}

// in returns the cluster for use in a subtest.
func (c *cluster) in(t *testing.T) *cluster {
	sub := *c
	sub.t = t
	return &sub
}

func (c *cluster) ctx() context.Context { return c.t.Context() }

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// addNodes adds nodes. Those without a poolLabel join the default pool.
func (c *cluster) addNodes(specs ...sandbox.NodeSpec) {
	c.t.Helper()
	pooled := make([]sandbox.NodeSpec, len(specs))
	for i, spec := range specs {
		pooled[i] = spec
		pooled[i].Labels = map[string]string{poolLabel: defaultPool}
		maps.Copy(pooled[i].Labels, spec.Labels)
	}
	_, err := c.AddNodes(c.ctx(), pooled...)
	c.must(err)
}

// nodeNames returns the names of all machines, sorted.
func (c *cluster) nodeNames() []string {
	var names []string
	for _, m := range c.Machines() {
		names = append(names, m.Name())
	}
	return names
}

func (c *cluster) node(name string) *corev1.Node {
	c.t.Helper()
	node, err := c.Client.CoreV1().Nodes().Get(c.ctx(), name, metav1.GetOptions{})
	c.must(err)
	return node
}

// patchNode applies a JSON merge patch.
func (c *cluster) patchNode(name, patch string) {
	c.t.Helper()
	_, err := c.Client.CoreV1().Nodes().Patch(c.ctx(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	c.must(err)
}

// claim returns a node's claim, or nil if it has none.
func (c *cluster) claim(node string) *api.Claim {
	c.t.Helper()
	text, ok := c.node(node).Annotations[api.AnnotationClaim]
	if !ok {
		return nil
	}
	var claim api.Claim
	c.must(json.Unmarshal([]byte(text), &claim))
	return &claim
}

// deploy creates workloads and waits until they are ready.
func (c *cluster) deploy(objects ...workload.Object) {
	c.t.Helper()
	c.must(workload.Run(c.ctx(), c.Cluster, objects...))
}

// deployOn is like deploy, but the pods start on the given nodes.
func (c *cluster) deployOn(nodes []string, objects ...workload.Object) {
	c.t.Helper()
	c.must(workload.RunOn(c.ctx(), c.Cluster, nodes, objects...))
}

// pods lists an app's pods, terminating ones included.
func (c *cluster) pods(app workload.App) []corev1.Pod {
	c.t.Helper()
	pods, err := workload.Pods(c.ctx(), c.Cluster, app)
	c.must(err)
	return pods
}

// requests returns what the refit user has asked of the API server so far.
func (c *cluster) requests() audit.Requests {
	c.t.Helper()
	requests, err := audit.Read(c.Cluster, sandbox.Refit)
	c.must(err)
	return requests
}

// rolloutFile writes the rollout that takes the default pool to newVersion with
// the sandbox's steps, as changed by mutate, to a new file, and returns its path.
func (c *cluster) rolloutFile(mutate ...func(*api.NodeRollout)) string {
	c.t.Helper()
	steps := c.Steps()
	r := api.NodeRollout{
		TypeMeta: metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: api.KindNodeRollout},
		Spec: api.NodeRolloutSpec{
			Target: api.Target{Versions: api.Versions{Version: newVersion}},
			InPlace: &api.InPlace{
				Transport: api.TransportLocal,
				Steps:     api.Steps{Version: steps.Version, Stage: steps.Stage, Apply: steps.Apply},
			},
		},
	}
	forPool(defaultPool)(&r)
	for _, change := range mutate {
		change(&r)
	}
	text, err := yaml.Marshal(r)
	c.must(err)
	dir, err := os.MkdirTemp(c.Dir, "rollout-")
	c.must(err)
	path := filepath.Join(dir, r.Name+".yaml")
	c.must(os.WriteFile(path, text, 0o600))
	return path
}

// forPool names a rollout after a pool, and makes it select that pool.
func forPool(pool string) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) {
		r.Name = pool
		r.Spec.NodeSelector = metav1.LabelSelector{MatchLabels: map[string]string{poolLabel: pool}}
	}
}

// atOnce sets a rollout's maxUnavailable.
func atOnce(nodes int32) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) { r.Spec.MaxUnavailable = new(intstr.FromInt32(nodes)) }
}
