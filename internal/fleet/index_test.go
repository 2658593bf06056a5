package fleet_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// plain is a fleet and the same objects with no index.
type plain struct {
	*fleet.Fleet
	pods    map[types.NamespacedName]*fleet.Pod
	budgets map[types.NamespacedName]*fleet.Budget
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomPod(r *rand.Rand, name types.NamespacedName) *fleet.Pod {
	rarely := func() bool { return r.IntN(8) == 0 }
	p := &fleet.Pod{
		UID: types.UID(name.String()), NamespacedName: name, Node: oneOf(r, "", "n1", "n2", "n2"), Ready: !rarely(), EmptyDir: rarely(), Mirror: rarely(),
		Labels:  oneOf(r, nil, map[string]string{"app": "a"}, map[string]string{"app": "b"}, map[string]string{"app": "a", "tier": "x"}),
		Owner:   oneOf(r, fleet.Owner{}, fleet.Owner{UID: "set1", Kind: "ReplicaSet"}, fleet.Owner{UID: "set2", Kind: "ReplicaSet"}, fleet.Owner{UID: "daemon", Kind: "DaemonSet"}),
		Phase:   oneOf(r, corev1.PodRunning, corev1.PodRunning, corev1.PodRunning, corev1.PodPending, corev1.PodFailed),
		Created: time.Unix(r.Int64N(4), 0), Startup: time.Duration(r.IntN(3)), Needs: fleet.Needs{Requests: fleet.Resources{corev1.ResourceCPU: r.Int64N(100)}},
	}
	if rarely() {
		p.Deadline = time.Unix(1, 0)
	}
	if rarely() {
		p.Marks = oneOf(r, fleet.Marks{Skip: true}, fleet.Marks{Safe: true}, fleet.Marks{Protected: "mark"}, fleet.Marks{Completes: "mark"})
	}
	if rarely() {
		term := corev1.PodAffinityTerm{
			LabelSelector: oneOf(r, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"app": "a"}}),
			Namespaces:    oneOf(r, nil, []string{"one"}, []string{"one", "two"}),
		}
		p.Needs.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}}}
	}
	return p
}

func (f plain) change(t *testing.T, r *rand.Rand) {
	name := types.NamespacedName{Namespace: oneOf(r, "one", "two"), Name: fmt.Sprint(r.IntN(15))}
	budget := types.NamespacedName{Namespace: name.Namespace, Name: oneOf(r, "x", "y", "z")}
	switch r.IntN(12) {
	case 0:
		selector, err := labels.Parse(oneOf(r, "", "app=a", "app=b", "app=a,tier=x", "app in (a,b)", "app!=a", "tier"))
		if err != nil {
			t.Fatal(err)
		}
		f.budgets[budget] = &fleet.Budget{NamespacedName: budget, Selector: selector}
		f.SetBudget(f.budgets[budget])
	case 1:
		delete(f.budgets, budget)
		f.RemoveBudget(budget)
	case 2:
		f.SetController(oneOf[types.UID](r, "set1", "set2"), fleet.Controller{Parent: fleet.Owner{UID: oneOf[types.UID](r, "", "parent", "parent")}, Replicas: r.IntN(5)})
	case 3:
		f.RemoveController(oneOf[types.UID](r, "set1", "set2"))
	case 4:
		f.Namespaces["two"] = fleet.Namespace{Terminating: r.IntN(4) == 0}
	case 5, 6:
		delete(f.pods, name)
		f.RemovePod(name)
	default:
		f.pods[name] = randomPod(r, name)
		f.SetPod(f.pods[name])
	}
}

func (f plain) where(is func(*fleet.Pod) bool) []*fleet.Pod {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(f.pods), fleet.ComparePods), func(p *fleet.Pod) bool { return !is(p) })
}

func selects(b *fleet.Budget, p *fleet.Pod) bool {
	return b.Namespace == p.Namespace && b.Selector.Matches(labels.Set(p.Labels))
}

func same[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: %v, want %v", what, got, want)
	}
}

func (f plain) checkBudgets(t *testing.T) {
	same(t, "budgets", []int{len(f.Budgets())}, []int{len(f.budgets)})
	for _, b := range f.budgets {
		var startups []time.Duration
		for _, p := range f.where(func(p *fleet.Pod) bool { return selects(b, p) && p.Ready }) {
			startups = append(startups, p.Startup)
		}
		cover := f.Covers()[f.CoverOf(b)]
		same(t, "the cover's budget", []*fleet.Budget{cover.Budget}, []*fleet.Budget{b})
		same(t, "start-ups", cover.Startups, slices.Sorted(slices.Values(startups)))
		same(t, "a budget's pods", f.PodsUnder(b), f.where(func(p *fleet.Pod) bool { return selects(b, p) }))
		same(t, "its unready ones", cover.Unready, f.where(func(p *fleet.Pod) bool { return selects(b, p) && !p.Ready && !p.Finished() }))
	}
	for _, p := range f.pods {
		same(t, "a pod's budgets", f.BudgetsOf(p), slices.DeleteFunc(f.Budgets(), func(b *fleet.Budget) bool { return !selects(b, p) }))
	}
}

func (f plain) checkPods(t *testing.T) {
	same(t, "a namespace", f.PodsIn("one"), f.where(func(p *fleet.Pod) bool { return p.Namespace == "one" }))
	same(t, "a label", f.PodsLabelled("one", "app", "a"), f.where(func(p *fleet.Pod) bool { return p.Namespace == "one" && p.Labels["app"] == "a" }))
	owned := func(p *fleet.Pod) bool { return f.Controllers[p.Owner.UID].Parent.UID == "parent" && !p.Finished() }
	workload := f.Workloads().Get("parent")
	same(t, "a workload", workload.Pods, f.where(owned))
	same(t, "its unready pods", workload.Unready, f.where(func(p *fleet.Pod) bool { return owned(p) && !p.Ready }))
	var newest time.Time
	for _, p := range workload.Pods {
		if p.Created.After(newest) {
			newest = p.Created
		}
	}
	same(t, "its newest pod", []time.Time{workload.Newest}, []time.Time{newest})
	same(t, "its terminating pods", []int{workload.Terminating}, []int{len(f.where(func(p *fleet.Pod) bool { return owned(p) && p.Terminating() }))})
	for _, p := range f.pods {
		alive := f.where(func(other *fleet.Pod) bool { return other.Owner.UID == p.Owner.UID && !other.Finished() })
		wanted := len(alive)
		if c, known := f.Controllers[p.Owner.UID]; known {
			wanted = c.Replicas
		}
		if got, want := f.Shortfall(p.Owner.UID), wanted-len(slices.DeleteFunc(alive, (*fleet.Pod).Terminating)); p.Owner.UID != "" && got != want {
			t.Fatalf("%s is short of %d pods, want %d", p.Owner.UID, got, want)
		}
	}
	for _, target := range f.pods {
		same(t, "repellers", slices.SortedFunc(slices.Values(f.Repellers(target)), fleet.ComparePods), f.where(func(p *fleet.Pod) bool {
			return slices.ContainsFunc(p.AntiAffinity(), func(term corev1.PodAffinityTerm) bool {
				scope := p.ScopeOf(&term)
				return (scope == fleet.AnyNamespace || scope == target.Namespace) && labels.SelectorFromSet(term.LabelSelector.MatchLabels).Matches(labels.Set(target.Labels))
			})
		}))
	}
}

func (f plain) checkLoad(t *testing.T, node string) {
	pods, load := f.where(func(p *fleet.Pod) bool { return p.Node == node }), f.LoadOf(node)
	same(t, "a node", f.PodsOn(node), pods)
	cpu, shares := load.Requests[corev1.ResourceCPU], map[*fleet.Budget]int{}
	for _, share := range load.Shares {
		shares[f.Covers()[share.Cover].Budget] = int(share.Pods)
	}
	for _, p := range pods {
		if !p.Finished() {
			cpu -= p.Needs.Requests[corev1.ResourceCPU]
		}
		for _, b := range f.BudgetsOf(p) {
			shares[b]--
		}
	}
	if maps.DeleteFunc(shares, func(_ *fleet.Budget, n int) bool { return n == 0 }); cpu != 0 || len(shares) > 0 {
		t.Fatalf("the load of %s is off by %d of CPU and the shares %v", node, cpu, shares)
	}
}

// checkGlance makes sure that a glance leaves out only ready pods that are simply evicted, and counts them.
func (f plain) checkGlance(t *testing.T, node string, drain api.Drain) {
	w, n := lifecycle.NewWorld(f.Fleet, fleet.NewPending(), time.Unix(0, 0)), &fleet.Node{Name: node, UID: types.UID(node)}
	r := fleet.NewRollout(&api.NodeRollout{Spec: api.NodeRolloutSpec{Drain: drain}})
	glance, survey, counted := w.Glance(r, n), w.Survey(r, n, f.PodsOn(node)), map[*fleet.Budget]int{nil: 0}
	for _, share := range glance.Shares {
		counted[f.Covers()[share.Cover].Budget] = int(share.Plain)
	}
	for _, tenant := range survey {
		if slices.ContainsFunc(glance.Others, func(other lifecycle.Tenant) bool { return reflect.DeepEqual(other, tenant) }) {
			continue
		}
		if counted[tenant.Budget]--; tenant.Fate != fleet.Evictable || !tenant.Pod.Ready {
			t.Fatalf("a glance misses %+v", tenant)
		}
	}
	if maps.DeleteFunc(counted, func(b *fleet.Budget, n int) bool { return n == 0 || b == nil }); glance.Size() != len(survey) || len(counted) > 0 {
		t.Fatalf("a glance counts %d of %d tenants, and is off by %v", glance.Size(), len(survey), counted)
	}
}

func (f plain) check(t *testing.T) {
	f.checkBudgets(t)
	f.checkPods(t)
	for _, node := range []string{"n1", "n2"} {
		f.checkLoad(t, node)
		for _, drain := range []api.Drain{{}, {OnEmptyDir: api.RiskWait}, {Mode: api.DrainNone}} {
			f.checkGlance(t, node, drain)
		}
	}
}

func TestIndexesAgreeWithTheObjects(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	f := plain{fleet.New(), map[types.NamespacedName]*fleet.Pod{}, map[types.NamespacedName]*fleet.Budget{}}
	for range 100 {
		clone := plain{f.Clone(), maps.Clone(f.pods), maps.Clone(f.budgets)}
		for range 20 {
			f.change(t, r)
			f.check(t)
		}
		// It must have stayed as it was, and is the one to go on.
		clone.check(t)
		f = clone
		for range 5 {
			f.change(t, r)
		}
	}
}

func TestSiblingsShareOnlyWhatIsEqual(t *testing.T) {
	object := func(name, version string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"version": version}, OwnerReferences: []metav1.OwnerReference{{UID: "set", Controller: new(true)}}},
			Spec:       corev1.PodSpec{Tolerations: []corev1.Toleration{{Key: version}}, Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}}},
		}
	}
	var maker fleet.PodMaker
	first, second, third := maker.New(object("a", "1")), maker.New(object("b", "1")), maker.New(object("c", "2"))
	if reflect.ValueOf(first.Labels).Pointer() != reflect.ValueOf(second.Labels).Pointer() || &first.Needs.Tolerations[0] != &second.Needs.Tolerations[0] || first.Needs.Affinity != third.Needs.Affinity {
		t.Error("siblings have copies of what is equal")
	}
	if want := fleet.NewPod(object("c", "2")); !reflect.DeepEqual(third, want) {
		t.Errorf("%+v, want %+v", third, want)
	}
}

func TestWorkloadsShareOnlyWhatIsEqual(t *testing.T) {
	object := func(owner types.UID, cpu, toleration string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: string(owner), OwnerReferences: []metav1.OwnerReference{{UID: owner, Controller: new(true)}}},
			Spec: corev1.PodSpec{
				Tolerations: []corev1.Toleration{{Key: toleration}},
				Containers:  []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}}},
			},
		}
	}
	var maker fleet.PodMaker
	first, second := maker.New(object("a", "1", "gpu")), maker.New(object("b", "1", "gpu"))
	if reflect.ValueOf(first.Needs.Requests).Pointer() != reflect.ValueOf(second.Needs.Requests).Pointer() || &first.Needs.Tolerations[0] != &second.Needs.Tolerations[0] {
		t.Error("workloads have copies of what is equal")
	}
	// The last two have the same JSON.
	for _, other := range []*corev1.Pod{object("c", "2", "gpu"), object("d", "1", "\xfe"), object("e", "1", "\xff")} {
		if got, want := maker.New(other), fleet.NewPod(other); !reflect.DeepEqual(got, want) {
			t.Errorf("%+v, want %+v", got, want)
		}
	}
}
