package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func local(script string) *api.Script { return &api.Script{Transport: api.TransportLocal, Run: script} }

func (c *cluster) suspendedCronJob(name string, runs time.Duration, annotations map[string]string) *api.Job {
	c.t.Helper()
	job := workload.App{Name: name, Annotations: annotations}.Job(runs)
	job.Spec.BackoffLimit, job.Spec.Selector, job.Spec.ManualSelector = new(int32(0)), nil, nil
	_, err := c.Client.BatchV1().CronJobs(metav1.NamespaceDefault).Create(c.ctx(), &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       batchv1.CronJobSpec{Schedule: "@yearly", Suspend: new(true), JobTemplate: batchv1.JobTemplateSpec{Spec: job.Spec}},
	}, metav1.CreateOptions{})
	c.must(err)
	return &api.Job{Namespace: metav1.NamespaceDefault, FromCronJob: name}
}

func (c *cluster) jobs() []batchv1.Job {
	c.t.Helper()
	list, err := c.Client.BatchV1().Jobs("").List(c.ctx(), metav1.ListOptions{})
	c.must(err)
	return list.Items
}

func TestHooksOfEachKindSurviveACrash(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.patchNode("worker-1", `{"metadata":{"annotations":{"refit.dev/weight":"1"}}}`)
	c.adminKubectl("create", "secret", "generic", "token", "--from-literal=Authorization=Bearer s3cret")
	log := filepath.Join(t.TempDir(), "hooks")
	var mu sync.Mutex
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var v fleet.Values
		earlier, _ := os.ReadFile(log)
		if json.NewDecoder(r.Body).Decode(&v) != nil || r.Header.Get("Authorization") != "Bearer s3cret" || r.URL.Path != "/"+v.Node ||
			os.WriteFile(log, fmt.Appendf(earlier, "%s %s %s\n", v.Hook, v.Node, v.Outcome), 0o600) != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(server.Close)
	script := api.HookList{{Name: "log", Script: local(`echo "$REFIT_HOOK $REFIT_NODE $REFIT_OUTCOME" >>'` + log + `'`)}}
	call := api.HookList{{Name: "call", HTTP: &api.HTTP{Endpoint: api.Endpoint{
		URL: server.URL + "/$(REFIT_NODE)", HeadersFrom: &api.SecretReference{Namespace: metav1.NamespaceDefault, Name: "token"},
		CABundle: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	}}}}
	job := c.suspendedCronJob("flush", 3*time.Second, nil)
	c.startJudge()
	file := c.rolloutFile(func(r *api.NodeRollout) {
		r.Spec.Hooks = api.Hooks{
			BeforeRollout: append(api.HookList{{Name: "hangs", Script: local("sleep 60"), Timeout: lasting(time.Second), OnFailure: api.FailureIgnore}}, script...),
			BeforeDrain:   call, BeforeRestart: api.HookList{{Name: "flush", Job: job}}, AfterNode: call, AfterRollout: script,
		}
	})

	p := c.startApply(file)
	c.eventually("the first Job is there", func() error {
		if len(c.jobs()) == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	p.kill()
	c.apply(file).wantExit(0)
	text, err := os.ReadFile(log)
	c.must(err)
	want := "beforeRollout beforeDrain worker-1 afterNode worker-1 Succeeded beforeDrain worker-2 afterNode worker-2 Succeeded afterRollout Complete"
	if got := strings.Join(strings.Fields(strings.Join(slices.Compact(strings.Split(string(text), "\n")), " ")), " "); got != want {
		t.Errorf("the hooks were\n%s, want\n%s", got, want)
	}
	jobs := c.jobs()
	for i := range jobs {
		env := jobs[i].Spec.Template.Spec.Containers[0].Env
		node := env[slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == "REFIT_NODE" })].Value
		if done := jobs[i].Status.CompletionTime; len(jobs) != 2 || done == nil || done.After(c.Machine(node).Restarts()[0].Time) {
			t.Errorf("of %d Jobs, that for %s was complete at %v", len(jobs), node, done)
		}
	}
	c.wantCleanFinish(1)
}

func TestAJobThatFailsOrTimesOutKeepsTheNodeFromRestarting(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	hook := func(h api.Hook) string {
		return c.rolloutFile(func(r *api.NodeRollout) { r.Spec.Hooks.BeforeDrain = api.HookList{h} })
	}
	failing := c.suspendedCronJob("veto", time.Second, map[string]string{sandbox.FailAnnotation: "true"})
	c.apply(hook(api.Hook{Name: "veto", Job: failing})).wantExit(1).wantOutput("the hook beforeDrain/veto failed: the Job default/refit-veto-")
	endless := api.Hook{Name: "slow", Job: &api.Job{Namespace: metav1.NamespaceDefault, Image: "sleeper"}, Timeout: lasting(2 * time.Second)}
	c.refit("retry", defaultPool, "-f", hook(endless)).wantExit(1).wantOutput("the hook beforeDrain/slow failed")
	c.wantNotRestarted(c.nodeNames()...)
	c.wantNoMarks()
}

func TestGatesHoldFailAndPass(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.patchNode("worker-1", `{"metadata":{"annotations":{"refit.dev/weight":"1"}}}`)
	var status atomic.Int32
	status.Store(http.StatusForbidden)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	t.Cleanup(server.Close)
	c.startJudge()
	gated := func(expression string) func(*api.NodeRollout) {
		often := lasting(200 * time.Millisecond)
		return func(r *api.NodeRollout) {
			r.Spec.Verify = api.Verify{Timeout: lasting(5 * time.Second), Gates: []api.Gate{
				{Name: "probe", HTTP: &api.HTTP{Endpoint: api.Endpoint{URL: server.URL}}, Interval: often},
				{Name: "image", CEL: expression, Interval: often},
				{Name: "script", Script: local(`[ "$REFIT_VERSION" = 2 ] && [ -n "$REFIT_NODE" ]`), Interval: often},
			}}
		}
	}
	file := c.rolloutFile(withRollbackStep, gated(`node.status.nodeInfo.osImage.endsWith(" 2") && quantity(node.status.capacity.cpu).asInteger() == 8`))

	p := c.startApply(file)
	c.awaitWhy("worker-1", api.ReasonGateUnreadable, `"probe"`, "403")
	c.consistently("nothing fails past verify.timeout", 6*time.Second, func() error {
		if claim := c.claim("worker-1"); claim == nil || claim.Phase != api.UpgradeVerifying {
			return fmt.Errorf("the claim is %+v", claim)
		}
		return nil
	})
	status.Store(http.StatusInternalServerError)
	p.wantExit(1).wantOutput(`the gate "probe" failed: the server answered 500`)
	c.wantRunning(oldVersion, 2)
	c.wantUntouched("worker-2")

	status.Store(http.StatusOK)
	c.refit("retry", defaultPool, "-f", c.rolloutFile(withRollbackStep, gated(`"gpu" in node.metadata.labels`))).wantExit(1).wantOutput(`the gate "image" failed`)
	c.refit("retry", defaultPool, "-f", file).wantExit(0)
	c.wantRunning(newVersion, 2)
	c.wantNoMarks()
	c.wantSafe(1)
}

func TestApplyRunsNoHookOrGateThatIsNotInItsFile(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	ran := filepath.Join(t.TempDir(), "ran")
	file := c.rolloutFile(func(r *api.NodeRollout) { r.Spec.Paused = true })
	script := `{"name":"theirs","script":{"transport":"Local","run":"touch '` + ran + `'"}}`
	for part, patch := range map[string]string{"spec.hooks": `"hooks":{"beforeRollout":[` + script + `]}`, "spec.verify.gates": `"verify":{"gates":[` + script + `]}`} {
		p := c.startApply(file, "--wait", "3m")
		c.awaitStatus("it is paused", func(r view.Rollout) bool { return r.Paused && r.Phase == api.RolloutPaused })
		c.adminKubectl("patch", "noderollout", defaultPool, "--type=merge", "-p", `{"spec":{"paused":false,`+patch+`}}`)
		p.wantExit(1).wantOutput(part + " of the rollout workers in the cluster differs")
	}
	if _, err := os.Stat(ran); err == nil {
		t.Error("the cluster's script has run")
	}
}
