package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
)

// The pools of an everyStrategy.
const (
	inPlacePool  = "inplace"
	replacePool  = "replace"
	eitherPool   = "either"
	onDeletePool = "ondelete"
)

// everyStrategy is a cluster with a pool of two serving nodes for each strategy.
// In the pool that may do either, one node cannot be upgraded in place.
type everyStrategy struct {
	*cluster
	pools map[string]cloudPool
}

func newEveryStrategy(t *testing.T) everyStrategy {
	t.Helper()
	s := everyStrategy{cluster: newClusterWith(t, sandbox.Options{}), pools: map[string]cloudPool{}}
	for _, name := range []string{inPlacePool, replacePool, eitherPool, onDeletePool} {
		s.pools[name] = s.addCloudPool(name, 2)
		s.pools[name].serve(2, 500)
	}
	s.installKinds()
	s.startJudge()
	return s
}

// store stores a pool's rollout, changed by mutate, and asks for the nodes that go only on request.
func (s everyStrategy) store(name string, mutate ...func(*api.NodeRollout)) {
	s.t.Helper()
	pool := s.pools[name]
	file, own := pool.file, func(*api.NodeRollout) {}
	switch name {
	case inPlacePool:
		file, own = s.rolloutFile, forPool(name)
	case eitherPool:
		file, own = s.rolloutFile, func(r *api.NodeRollout) {
			forPool(name)(r)
			beforeApplyStep(`[ "$REFIT_NODE" != either-1 ] || exit 69` + "\n")(r)
			r.Spec.Strategy, r.Spec.Replace = api.StrategyInPlaceOrReplace, pool.provider()
		}
	case onDeletePool:
		own = func(r *api.NodeRollout) { r.Spec.Strategy = api.StrategyOnDelete }
	}
	s.adminKubectl("apply", "-f", file(slices.Insert(mutate, 0, own)...))
	if name == onDeletePool {
		s.refit("upgrade", "ondelete-1", "ondelete-2").wantExit(0)
	}
}

// done reports whether all stored rollouts are complete and wound down.
func (s everyStrategy) done() bool {
	states := s.adminKubectl("get", "noderollouts", "-o", "jsonpath={range .items[*]}-{.status.phase}{.metadata.finalizers} {end}")
	return !slices.ContainsFunc(strings.Fields(states), func(state string) bool { return state != "-Complete" })
}

func (s everyStrategy) wantSafeEnd() {
	s.t.Helper()
	s.wantUpgraded("inplace-1", "inplace-2", "either-2")
	s.pools[inPlacePool].wantEnd(0, newVersion, newVersion)
	s.pools[inPlacePool].wantWithin(1, 0)
	s.pools[eitherPool].wantEnd(1, newVersion, newVersion)
	s.pools[eitherPool].wantWithin(1, 1)
	for _, name := range []string{replacePool, onDeletePool} {
		s.pools[name].wantReplaced()
		s.pools[name].wantWithin(0, 1)
	}
	s.wantSafeReplacement()
}

// finalize sets the finalizers of these pods, which keep them Terminating.
func (s everyStrategy) finalize(pods []string, list string) {
	s.t.Helper()
	for _, pod := range pods {
		_, err := s.Client.CoreV1().Pods(metav1.NamespaceDefault).Patch(s.ctx(), pod, types.MergePatchType, []byte(`{"metadata":{"finalizers":`+list+`}}`), metav1.PatchOptions{})
		s.must(err)
	}
}

func TestEveryStrategyOutlastsTheAPIServerAndAFrozenLeader(t *testing.T) {
	t.Parallel()
	s := newEveryStrategy(t)
	pods := strings.Fields(s.adminKubectl("get", "pods", "-o", "jsonpath={.items[*].metadata.name}"))
	s.finalize(pods, `["sandbox.test/linger"]`)
	for name := range s.pools {
		s.store(name)
	}
	args := []string{"controller", "--allow-local-commands"}
	engines := map[sandbox.User]*process{sandbox.Refit: s.start(args...), rivalUser: s.launch(invocation{args: args, user: rivalUser})}
	for name := range s.pools {
		s.eventually(name+" is in mid-drain", func() error {
			if waits := s.status(name).Waits; !slices.ContainsFunc(waits, func(g api.WaitGroup) bool { return g.Reason == api.ReasonPodTerminating }) {
				return fmt.Errorf("it waits for %+v", waits)
			}
			return nil
		})
	}

	s.must(s.StopAPIServer())
	s.must(s.StartAPIServer(s.ctx()))
	back := time.Now()
	var lease coordinationv1.LeaseSpec
	s.eventually("an engine leads again", func() error {
		if lease = s.engineLease(); *lease.HolderIdentity == "" || lease.RenewTime.Time.Before(back) {
			return fmt.Errorf("%q renewed the Lease at %s", *lease.HolderIdentity, lease.RenewTime)
		}
		return nil
	})
	sleeper := rivalUser
	if strings.Contains(engines[sandbox.Refit].output.String(), *lease.HolderIdentity) {
		sleeper = sandbox.Refit
	}
	engines[sleeper].signal(syscall.SIGSTOP)
	// The first news that it wakes to is that the nodes are drained, and the other engine is at work on them.
	s.finalize(pods, "null")
	s.awaitSuccessor(lease)
	woken := time.Now()
	engines[sleeper].signal(syscall.SIGCONT)

	s.pollEvery(commandInterval, "all rollouts are complete", func() error {
		if !s.done() {
			return errors.New(s.refit("status").output.String())
		}
		return nil
	})
	requests, err := audit.Read(s.Cluster, sleeper)
	s.must(err)
	if writes := slices.DeleteFunc(requests.Since(woken).Writes(), func(r audit.Request) bool { return r.Resource == "leases" }); len(writes) > 0 {
		t.Errorf("the woken engine wrote: %v", writes)
	}
	s.wantSafeEnd()
}
