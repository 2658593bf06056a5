package e2e

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/sandbox"
)

var errDropped = errors.New("the reply is dropped")

// controllerBehind starts a controller whose replies pass a tap.
func (c *cluster) controllerBehind(tap func(*http.Response) error) *process {
	c.t.Helper()
	controller := c.start(append([]string{"controller", "--allow-local-commands"}, c.Proxy(c.t, tap)...)...)
	controller.awaitOutput("holds the Lease")
	return controller
}

func answers(r *http.Response, method, resource string) bool {
	return r.Request.Method == method && slices.Contains(strings.Split(r.Request.URL.Path, "/"), resource)
}

// hasClaim reads a reply without using it up.
func hasClaim(r *http.Response) bool {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte(api.AnnotationClaim))
}

// muted is a stream that stays open, and passes nothing on once it is silent.
type muted struct {
	io.ReadCloser
	silent *atomic.Bool
}

func (m muted) Read(p []byte) (int, error) {
	for {
		if n, err := m.ReadCloser.Read(p); err != nil || !m.silent.Load() {
			return n, err
		}
	}
}

func TestAWatchThatFallsSilentHidesNoPause(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.startJudge()
	var silent atomic.Bool
	controller := c.controllerBehind(func(r *http.Response) error {
		if answers(r, http.MethodGet, "noderollouts") && r.Request.URL.Query().Has("watch") && !silent.Load() {
			r.Body = muted{r.Body, &silent}
		}
		return nil
	})
	gate := c.newStepGate()
	c.adminKubectl("create", "-f", c.rolloutFile(beforeApplyStep(gate.script())))
	first := gate.await(1)[0]
	c.awaitWhy(first, api.ReasonApplying)

	silent.Store(true)
	c.refit("pause", defaultPool).wantExit(0)
	// That changes the status. Its writes then conflict or, if one was stored before the pause, do not show.
	c.addNodes(sandbox.NodeSpec{Name: "late"})
	controller.awaitOutput(" noderollouts")
	gate.open()

	c.awaitStatus("it is paused", func(r view.Rollout) bool { return r.Phase == api.RolloutPaused })
	c.wantUpgraded(first)
	c.wantUntouched(slices.DeleteFunc(c.nodeNames(), func(node string) bool { return node == first })...)
}

func TestAClaimThatGetsNoAnswerIsReported(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	var claimed, mended atomic.Bool
	c.controllerBehind(func(r *http.Response) error {
		if answers(r, http.MethodPatch, "nodes") && !mended.Load() && (claimed.Load() || hasClaim(r)) {
			claimed.Store(true)
			return errDropped
		}
		return nil
	})
	c.adminKubectl("create", "-f", c.rolloutFile())
	c.awaitStatus("the status names the write", func(r view.Rollout) bool {
		return len(r.Waits) == 1 && r.Waits[0].Reason == api.ReasonWriteFailed
	})
	mended.Store(true)
	c.awaitCondition("Ready")
	c.wantUpgraded(c.nodeNames()...)
}

// Another engine may have used the slot in between.
func TestAClaimIsNotSentAgainInALaterTerm(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	var first sync.Once
	hangs, gone := make(chan struct{}), make(chan struct{})
	drop := sync.OnceFunc(func() { close(gone) })
	defer drop()
	controller := c.controllerBehind(func(r *http.Response) (err error) {
		if answers(r, http.MethodPatch, "nodes") && hasClaim(r) {
			first.Do(func() { close(hangs); <-gone; err = errDropped })
		}
		return err
	})
	c.adminKubectl("create", "-f", c.rolloutFile())
	select {
	case <-hangs:
	case <-controller.done:
		t.Fatalf("the controller has ended:\n%s", &controller.output)
	}

	_, err := c.Client.CoordinationV1().Leases(api.LeaseNamespace).Patch(c.ctx(), api.LeaseName, types.MergePatchType,
		[]byte(`{"spec":{"holderIdentity":"other","leaseDurationSeconds":1}}`), metav1.PatchOptions{})
	c.must(err)
	c.eventually("it has the Lease again", func() error {
		if strings.Count(controller.output.String(), "holds the Lease") < 2 {
			return errors.New("not yet")
		}
		return nil
	})
	drop()

	controller.awaitOutput("the Lease was lost")
	c.awaitCondition("Ready")
	c.wantUpgraded(c.nodeNames()...)
}

func TestTheExampleRolesAreEnoughAfterALostReply(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	pool := c.addCloudPool("cloud", 1)
	c.installKinds()
	c.grantExampleRoles()
	c.adminKubectl("create", "clusterrole", "replace", "--verb=delete", "--resource=nodes")
	c.adminKubectl("create", "clusterrolebinding", "replace", "--clusterrole=replace", "--user="+string(sandbox.Limited))
	var dropped atomic.Bool
	flags := c.Proxy(t, func(r *http.Response) error {
		if answers(r, http.MethodPost, "nodeupgrades") && !dropped.Swap(true) {
			return errDropped
		}
		return nil
	})

	c.launch(invocation{args: append(applyArgs([]string{pool.file()}), flags...), user: sandbox.Limited}).wantExit(0)
	if pool.wantReplaced(); !dropped.Load() {
		t.Error("no reply was dropped")
	}
}
