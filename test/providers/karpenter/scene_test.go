//go:build providers

package karpenter

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/transport"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/provider"
	"refit.dev/refit/internal/provider/karpenter"
	"refit.dev/refit/test/providers/contract"
	"refit.dev/refit/test/providers/karpenter/rig"
	"refit.dev/refit/test/sandbox"
)

const waitLimit = 90 * time.Second

// scene is one test's NodePool, and a provider for it.
type scene struct {
	*rig.Pool
	t        *testing.T
	provider provider.Provider
}

func newScene(t *testing.T, spec rig.PoolSpec) *scene {
	t.Helper()
	t.Parallel()
	pool, err := counterpart.AddPool(t.Context(), spec)
	s := &scene{Pool: pool, t: t}
	s.must(err)
	s.provider = s.open(nil, s.Name)
	return s
}

func (s *scene) open(wrap transport.WrapperFunc, pools ...string) provider.Provider {
	config := cluster.ConfigFor(sandbox.Limited)
	config.WrapTransport = wrap
	p, err := karpenter.New(api.Karpenter{NodePools: pools}, config)
	s.must(err)
	return p
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) eventually(what string, check func(context.Context) error) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), waitLimit)
	defer cancel()
	s.must(cluster.Await(ctx, what, check))
}

func (s *scene) patch(patch string) {
	s.t.Helper()
	s.must(s.Patch(s.t.Context(), patch))
}

func (s *scene) nodeObjects(ctx context.Context) ([]corev1.Node, error) {
	list, err := cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: rig.LabelNodePool + "=" + s.Name})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// machines returns those that have a live NodeClaim and a Node.
func (s *scene) machines(ctx context.Context) ([]api.Machine, error) {
	claims, err := s.Claims(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := s.nodeObjects(ctx)
	var machines []api.Machine
	for _, n := range nodes {
		if slices.ContainsFunc(claims, func(c unstructured.Unstructured) bool {
			id, _, _ := unstructured.NestedString(c.Object, "status", "providerID")
			return id == n.Spec.ProviderID && c.GetDeletionTimestamp() == nil
		}) {
			machines = append(machines, api.Machine{Node: n.Name, NodeUID: n.UID, ProviderID: n.Spec.ProviderID, Zone: n.Labels[corev1.LabelTopologyZone]})
		}
	}
	return machines, err
}

func (s *scene) census(ctx context.Context) (contract.Census, error) {
	claims, err := s.Claims(ctx)
	if err != nil {
		return contract.Census{}, err
	}
	census := contract.Census{Machines: len(claims), Wanted: len(claims), Born: s.Born()}
	note := func(object metav1.Object) {
		for key := range object.GetAnnotations() {
			if key == fleet.KeyDoNotDisrupt || key == fleet.KeyScaleDownDisabled || strings.HasPrefix(key, "refit.dev/") {
				census.Marks = append(census.Marks, key+" on "+object.GetName())
			}
		}
	}
	for i := range claims {
		note(&claims[i])
	}
	nodes, err := s.nodeObjects(ctx)
	for i := range nodes {
		// The Node of a cancelled order may appear for a moment, without a machine.
		if cluster.Machine(nodes[i].Name) != nil {
			note(&nodes[i])
		}
	}
	return census, err
}

// first returns the pool's first machine as the engine would pass it on, and the provider's word.
func (s *scene) first() (api.Machine, fleet.Entry, fleet.Inventory) {
	s.t.Helper()
	machines, err := s.machines(s.t.Context())
	s.must(err)
	inventory, err := s.provider.Inspect(s.t.Context(), machines)
	s.must(err)
	m, entry := machines[0], inventory.Entries[machines[0].NodeUID]
	m.Group, m.Name, m.Shape = entry.Group, entry.Name, entry.Shape
	return m, entry, inventory
}

func (s *scene) newOrder() *fleet.Request {
	s.t.Helper()
	like, _, _ := s.first()
	return &fleet.Request{ID: s.Name, Like: like}
}

type verb func(provider.Provider, context.Context, fleet.Request) (fleet.Reply, error)

var (
	create verb = provider.Provider.Create
	keep   verb = provider.Provider.Keep
	cancel verb = provider.Provider.Cancel
	remove verb = provider.Provider.Delete
)

// call makes one call, and notes its reply in the request, as the engine does.
func (s *scene) call(do verb, request *fleet.Request) fleet.Reply {
	s.t.Helper()
	reply, err := do(s.provider, s.t.Context(), *request)
	s.must(err)
	request.Machine = fleet.Learn(request.Machine, reply.Machine)
	request.Refused = reply.Progress == fleet.Later || reply.Progress == fleet.Refused
	return reply
}

// until repeats a call until its reply has this progress and these words.
func (s *scene) until(do verb, request *fleet.Request, progress fleet.Progress, words string) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("progress %d with %q", progress, words), func(context.Context) error {
		if reply := s.call(do, request); reply.Progress != progress || !strings.Contains(reply.Message, words) {
			return fmt.Errorf("the reply is %+v", reply)
		}
		return nil
	})
}

// made fills an order, and returns its NodeClaim once Karpenter has had time to find it drifted.
func (s *scene) made(order *fleet.Request) (claim *unstructured.Unstructured) {
	s.t.Helper()
	s.until(create, order, fleet.Done, "")
	s.eventually("the machine", func(context.Context) error {
		if claim = s.claim(order.Machine.Name); !rig.Is(*claim, "Initialized") || rig.Is(*claim, "Drifted") {
			return fmt.Errorf("it is not in service, or has drifted: %v", claim.Object)
		}
		return nil
	})
	return claim
}

func (s *scene) claim(name string) *unstructured.Unstructured {
	s.t.Helper()
	claim, err := counterpart.NodeClaims.Get(s.t.Context(), name, metav1.GetOptions{})
	s.must(err)
	return claim
}

func (s *scene) node(name string) *corev1.Node {
	s.t.Helper()
	node, err := cluster.Client.CoreV1().Nodes().Get(s.t.Context(), name, metav1.GetOptions{})
	s.must(err)
	return node
}

func (s *scene) wantMachines(now, ever int) {
	s.t.Helper()
	census, err := s.census(s.t.Context())
	s.must(err)
	if census.Machines != now || census.Born != ever {
		s.t.Errorf("the pool has %d machines and has had %d, want %d and %d", census.Machines, census.Born, now, ever)
	}
}

// tamper edits the NodeClaims that the provider creates, on their way, to play what KWOK or timing cannot be made to.
func (s *scene) tamper(edit func(*unstructured.Unstructured) error) {
	s.provider = s.open(func(next http.RoundTripper) http.RoundTripper { return tamperer{next, edit} }, s.Name)
}

type tamperer struct {
	next http.RoundTripper
	edit func(*unstructured.Unstructured) error
}

func (t tamperer) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodPost {
		return t.next.RoundTrip(r)
	}
	body, err := io.ReadAll(r.Body)
	var claim unstructured.Unstructured
	if err == nil {
		err = claim.UnmarshalJSON(body)
	}
	if err == nil {
		err = t.edit(&claim)
	}
	if err == nil {
		body, err = claim.MarshalJSON()
	}
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return t.next.RoundTrip(r)
}
