package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
)

// urlToken is the secret part of each webhook's URL.
const urlToken = "s3cret-path"

// receiver is a webhook on loopback, whose URL is in a Secret.
type receiver struct {
	api.Notification
	mu     sync.Mutex
	bodies []string
}

func (c *cluster) newReceiver(name string, answer http.HandlerFunc) *receiver {
	c.t.Helper()
	r := &receiver{Notification: api.Notification{SecretRef: api.SecretReference{Namespace: "default", Name: name}}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		r.mu.Lock()
		r.bodies = append(r.bodies, string(body))
		r.mu.Unlock()
		answer(w, in)
	}))
	c.t.Cleanup(server.Close)
	c.adminKubectl("create", "secret", "generic", name, "-n", "default", "--from-literal=url="+server.URL+"/"+urlToken)
	return r
}

func (r *receiver) heard() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.bodies)
}

func (c *cluster) awaitMilestones(r *receiver, want string) (last api.NotificationBody) {
	c.t.Helper()
	c.eventually("the webhook has heard "+want, func() error {
		var got []string
		for _, body := range r.heard() {
			last = api.NotificationBody{}
			c.must(json.Unmarshal([]byte(body), &last))
			got = append(got, string(last.Milestone))
		}
		if strings.Join(got, " ") != want {
			return fmt.Errorf("it has heard %v", got)
		}
		return nil
	})
	return last
}

// awaitKubectl waits until what kubectl prints matches each pattern.
func (c *cluster) awaitKubectl(command string, patterns ...string) {
	c.t.Helper()
	c.pollEvery(time.Second, "kubectl "+command, func() error {
		text := c.adminKubectl(strings.Fields(command)...)
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(text) {
				return fmt.Errorf("there is no %s in:\n%s", pattern, text)
			}
		}
		c.t.Logf("kubectl %s\n%s", command, text)
		return nil
	})
}

func accepts(http.ResponseWriter, *http.Request) {}

func TestARolloutTellsItsStoryOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	generic, slack := c.newReceiver("generic", accepts), c.newReceiver("slack", accepts)
	slack.Format, slack.Milestones, slack.Cluster = api.FormatSlack, []api.MilestoneKind{api.MilestoneHalted}, "<!channel>"
	broken := c.newReceiver("broken", func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Path, http.StatusNotFound) })
	hanging := c.newReceiver("hanging", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	gate := c.newStepGate()
	file := c.rolloutFile(
		inStages(api.Stage{Nodes: []string{"worker-1"}, Approval: api.ApprovalManual}, api.Stage{Nodes: []string{"worker-2"}}),
		beforeApplyStep(gate.script()),
		beforeStageStep(`if [ "$REFIT_NODE" = worker-3 ] && mkdir '`+c.Dir+`/failed'; then exit 7; fi`+"\n"),
		func(r *api.NodeRollout) {
			r.Spec.Notifications = []api.Notification{hanging.Notification, broken.Notification, generic.Notification, slack.Notification}
		})

	first := c.startApply(file)
	gate.await(1)
	c.awaitKubectl("get noderollouts -o wide", `WAITING FOR +ETA .*MESSAGE`, `workers +Progressing +3 +0 +1 +0 +[A-Z]\w+ +\d{4}-\S+Z `)
	gate.open()
	first.wantExit(3).wantOutput("a notification is not delivered", "404 Not Found", "Refit has ended before")
	asked := c.awaitMilestones(generic, "Started ApprovalNeeded")
	if asked.Rollout != defaultPool || asked.Nodes.Current != 1 || asked.Approval != c.adminKubectl("get", "noderollout", defaultPool, "-o=jsonpath={.status.round.approval}") {
		t.Errorf("the request for approval is %+v", asked)
	}

	var lost atomic.Bool
	losesTheHalt := c.Proxy(t, func(r *http.Response) error {
		if r.Request.Method != http.MethodPatch || !strings.HasSuffix(r.Request.URL.Path, "/status") {
			return nil
		}
		body, err := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(`"kind":"Halted"`)) && !lost.Swap(true) {
			return io.ErrUnexpectedEOF
		}
		return err
	})
	controller := c.start(append([]string{"controller", "--allow-local-commands", "--log-format=json"}, losesTheHalt...)...)
	controller.awaitOutput("holds the Lease")
	c.refit("approve", defaultPool).wantExit(0)
	if c.awaitMilestones(generic, "Started ApprovalNeeded Halted"); !lost.Load() {
		t.Error("the reply to the halt was not lost")
	}
	c.refit("retry", defaultPool).wantExit(0)
	if end := c.awaitMilestones(generic, "Started ApprovalNeeded Halted Started Finished"); end.Phase != api.RolloutComplete {
		t.Errorf("the end is %+v", end)
	}
	c.awaitKubectl("describe noderollout workers", "Normal +Started", "Normal +ApprovalNeeded .*refit approve", "Normal +StageStarted",
		"Warning +NodeFailed .*worker-3", "Warning +Halted .*worker-3: .*exited 7", "Warning +NotificationFailed .*default/broken", "Normal +Finished .*3 of 3")
	c.awaitKubectl("describe node worker-3", "Warning +UpgradeFailed .*exited 7", "Normal +UpgradeStarted", "Normal +UpgradeSucceeded .*version 2")
	c.awaitKubectl("events -n default --for node/worker-1", "UpgradeStarted", "UpgradeSucceeded")
	c.awaitKubectl("explain noderollout.spec.notifications", "secretRef", "key url")
	controller.signal(syscall.SIGTERM)
	controller.wantExit(0)

	var told struct{ Text string }
	if heard := slack.heard(); len(heard) != 1 || json.Unmarshal([]byte(heard[0]), &told) != nil || !containsEach(told.Text, []string{"workers in &lt;!channel&gt;", "exited 7", "refit retry"}) {
		t.Errorf("Slack has heard %q", heard)
	}
	if len(hanging.heard()) == 0 {
		t.Error("the receiver that hangs was not tried")
	}
	stored := c.adminKubectl("get", "events,noderollouts,nodeupgrades", "-A", "-o=yaml")
	if all := stored + first.output.String() + controller.output.String(); strings.Contains(all, urlToken) {
		t.Errorf("a URL is given away:\n%s", all)
	}
	if events := slices.DeleteFunc(c.requests().Writes().Where(audit.Filter{Resource: "events"}), func(r audit.Request) bool {
		return !strings.HasPrefix(r.Name, "worker-2.")
	}); len(events) != 2 {
		t.Errorf("a node that went well has cost %v", events)
	}
	var phases []string
	for line := range strings.Lines(controller.stderr.String()) {
		var entry struct{ Rollout, Node, Phase string }
		if c.must(json.Unmarshal([]byte(line), &entry)); entry.Rollout == defaultPool && entry.Node == "worker-2" {
			phases = append(phases, entry.Phase)
		}
	}
	if !slices.Contains(phases, "Restarting") || !slices.Contains(phases, "Succeeded") || len(slices.Compact(slices.Clone(phases))) != len(phases) {
		t.Errorf("the log has the phases %v", phases)
	}
}

func TestARolloutGoesOnWithoutLeaveToTell(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.installKinds()
	c.grantExampleRoles()
	c.adminKubectl("delete", "role", "refit", "-n", "default")
	unread := c.newReceiver("unread", accepts)
	file := c.rolloutFile(func(r *api.NodeRollout) { r.Spec.Notifications = []api.Notification{unread.Notification} })

	run := c.launch(invocation{args: applyArgs([]string{file}), user: sandbox.Limited}).wantExit(0).wantOutput("the Secret cannot be read")
	if warnings := strings.Count(run.output.String(), "Events cannot be written"); warnings != 1 {
		t.Errorf("it warns of Events %d times", warnings)
	}
	c.wantUpgraded(c.nodeNames()...)
	c.refit("controller", "--log-format=xml").wantRefusal(2, "--log-format", "text or json")
	c.refit("agent", "--log-level=loud").wantRefusal(2, "--log-level", "debug, info, warn or error")
}
