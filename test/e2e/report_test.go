package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func (c *cluster) roundReport(flags ...string) view.Report {
	c.t.Helper()
	r, err := askJSON[view.Report](c, append([]string{"report", defaultPool}, flags...)...)
	c.must(err)
	return r
}

// wantSeconds holds a figure against an outside record. Writes are put off for up to 2 s, and a busy machine adds to that.
func (c *cluster) wantSeconds(what string, got float64, want time.Duration) {
	c.t.Helper()
	c.t.Logf("%s: %.1f s in the report, %.1f s outside", what, got, want.Seconds())
	if math.Abs(got-want.Seconds()) > 5 {
		c.t.Errorf("%s is off", what)
	}
}

// storePastRecord stores the record of an attempt of long ago, on a node that is gone.
func (c *cluster) storePastRecord(like api.NodeUpgradeSpec) {
	c.t.Helper()
	u := api.NodeUpgrade{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: api.KindNodeUpgrade},
		ObjectMeta: metav1.ObjectMeta{Name: "past", Labels: map[string]string{api.LabelRollout: like.Rollout}},
		Spec:       api.NodeUpgradeSpec{Rollout: like.Rollout, RolloutUID: like.RolloutUID, Node: "gone", NodeUID: "gone", Attempt: 1, Revision: "past"},
		Status: api.NodeUpgradeStatus{Phase: api.UpgradeCancelled, Round: "past", Timeline: []api.PhaseTime{
			{Phase: api.UpgradeCancelled, At: metav1.NewMicroTime(time.Now().AddDate(0, -1, 0))},
		}},
	}
	text, err := json.Marshal(u)
	c.must(err)
	path := filepath.Join(c.Dir, "past.json")
	c.must(os.WriteFile(path, text, 0o600))
	c.adminKubectl("create", "-f", path)
}

func TestAReportAgreesWithTheAuditLog(t *testing.T) {
	t.Parallel()
	c := drainCluster(t, "worker-1", "worker-2")
	db, web := workload.App{Name: "db", Replicas: 3, Start: 6 * time.Second}, workload.App{Name: "web", Replicas: 3}
	c.drainPlace("worker-1", db.Deployment(), db.MaxUnavailable("1"))
	c.drainPlace("worker-2", web.Deployment(), web.MaxUnavailable("3"))
	c.startJudge()
	c.refit("report", defaultPool).wantExit(2).wantOutput("there is no rollout named")
	stages := inStages(api.Stage{Nodes: []string{"worker-1"}, Approval: api.ApprovalManual})

	c.apply(c.rolloutFile(stages)).wantExit(3)
	awaited := time.Now()
	c.refit("report", defaultPool).wantExit(0).wantOutput("Incomplete", "1 succeeded")
	var first api.NodeUpgrade
	c.must(json.Unmarshal([]byte(c.adminKubectl("get", "nodeupgrade", c.roundReport().Attempts[0].Name, "-o", "json")), &first))
	c.storePastRecord(first.Spec)
	// No engine runs, and this time must count all the same.
	time.Sleep(time.Until(awaited.Add(8 * time.Second)))
	c.launch(invocation{args: []string{"approve", defaultPool}, user: sandbox.Admin}).wantExit(0)
	c.refit("approve", defaultPool).wantExit(0)

	const hostile = "<script>alert(1)</script> ```"
	c.apply(c.rolloutFile(stages, func(r *api.NodeRollout) {
		r.Spec.InPlace.Steps.Stage = fmt.Sprintf(`printf '\033[2J%%s\n' '%s'; exit 7`, hostile)
	})).wantExit(1)
	if past := c.roundReport("--round", "previous"); past.ID != "past" || past.Outcomes.Cancelled != 1 {
		t.Errorf("the previous round is %+v", past)
	}
	c.refit("retry", defaultPool, "-f", c.rolloutFile(stages, func(r *api.NodeRollout) { r.Spec.HistoryLimit = new(int32(1)) })).wantExit(0)
	ended := time.Now()
	c.wantUpgraded("worker-1", "worker-2")

	r, requests := c.roundReport(), c.requests()
	if r.Phase != api.RolloutComplete || r.Outcomes != (view.Outcomes{Succeeded: 2, Failed: 1}) || len(r.OtherRounds) > 0 {
		t.Fatalf("the report is %+v", r)
	}
	if deletions := requests.Where(audit.Filter{Verb: "delete", Resource: "nodeupgrades"}); len(deletions) != 1 || deletions[0].Name != "past" {
		t.Errorf("the deletions were %+v", deletions)
	}
	if a := r.Approvals; len(a) != 1 || a[0].Stage != 1 || a[0].User != string(sandbox.Admin) {
		t.Errorf("the approvals are %+v", a)
	}
	c.wantReportedFigures(r, db, awaited, ended)
	for format, want := range map[string]string{"": "| " + hostile, "markdown": "````text\n" + hostile, "html": "&lt;script&gt;alert(1)", "yaml": "exitCode: 7"} {
		args := []string{"report", defaultPool}
		if format != "" {
			args = append(args, "-o", format)
		}
		text, err := c.ask(args...)
		if c.must(err); !containsEach(text, []string{want, "BudgetExhausted", "AwaitingApproval", "admin"}) || strings.Contains(text, "\x1b") {
			t.Errorf("as %q, the report is\n%s", format, text)
		}
	}
	table := c.adminKubectl("get", "nodeupgrades", "--field-selector", "status.phase=Failed")
	if !containsEach(table, []string{"MOVES", "TOOK", "worker-2", "StepFailed"}) || strings.Contains(table, "worker-1") {
		t.Errorf("kubectl shows\n%s", table)
	}
	c.wantReportOutlives(r)
}

func (c *cluster) wantReportedFigures(r view.Report, db workload.App, awaited, ended time.Time) {
	c.t.Helper()
	requests, seen := c.requests(), c.report()
	if granted := requests.Evictions().Where(audit.Filter{Code: http.StatusCreated}); r.PodMoves != len(granted) || r.PodMoves != len(seen.Moves) || r.PodMoves < 6 {
		c.t.Errorf("%d pod moves are reported, %d evictions were granted and %d moves seen", r.PodMoves, len(granted), len(seen.Moves))
	}
	records := requests.Where(audit.Filter{Verb: "create", Resource: "nodeupgrades"})
	c.wantSeconds("the duration", r.DurationSeconds, ended.Sub(records[0].Time))

	cordon := seen.Nodes[slices.IndexFunc(seen.Nodes, func(n audit.NodeChange) bool { return n.Node == "worker-1" && n.Cordoned })]
	drain := r.Steps[slices.IndexFunc(r.Steps, func(s view.StepTime) bool { return s.Phase == api.UpgradeDraining })]
	c.wantSeconds("the longest drain", drain.MaxSeconds, c.Machine("worker-1").Restarts()[0].Time.Sub(cordon.Time))

	evictions := c.drainEvictions(db).Where(audit.Filter{Code: http.StatusCreated})
	if len(r.NodeWaits) == 0 || r.NodeWaits[0].Reason != api.ReasonBudgetExhausted || !strings.HasSuffix(r.NodeWaits[0].Object, "default/db") {
		c.t.Fatalf("the waits under way are %+v", r.NodeWaits)
	}
	c.wantSeconds("the wait for the budget", r.NodeWaits[0].TotalSeconds, evictions[2].Time.Sub(evictions[0].Time))

	i := slices.IndexFunc(r.PoolWaits, func(w view.PoolWait) bool { return w.Reason == api.ReasonAwaitingApproval })
	if i < 0 {
		c.t.Fatalf("the waits before a start are %+v", r.PoolWaits)
	}
	statuses := requests.Where(audit.Filter{Resource: "noderollouts", Subresource: "status"})
	next := statuses[slices.IndexFunc(statuses, func(r audit.Request) bool { return r.Time.After(awaited) })]
	c.wantSeconds("the wait for the approval", r.PoolWaits[i].IdleSeconds, next.Time.Sub(awaited))
}

// wantReportOutlives checks the report from a snapshot, and after the rollout is deleted without its records.
func (c *cluster) wantReportOutlives(r view.Report) {
	c.t.Helper()
	snapshot, err := c.ask("snapshot")
	c.must(err)
	path := filepath.Join(c.Dir, "snapshot.yaml")
	c.must(os.WriteFile(path, []byte(snapshot), 0o600))
	offline := c.roundReport("--from", path)
	if offline.Round != r.Round || !reflect.DeepEqual(offline.PoolWaits, r.PoolWaits) || offline.Approvals[0].User != "redacted" || strings.Contains(snapshot, api.AnnotationApprovedBy) {
		c.t.Errorf("from a snapshot, the report is %+v", offline)
	}

	c.adminKubectl("delete", "noderollout", defaultPool, "--cascade=orphan", "--wait=false")
	c.refit("abort", defaultPool)
	c.eventually("the rollout is gone", func() error {
		if !c.roundReport().Deleted {
			return fmt.Errorf("%s is there", defaultPool)
		}
		return nil
	})
	if left := c.roundReport(); left.ID != r.ID || !reflect.DeepEqual(left.Attempts, r.Attempts) || !reflect.DeepEqual(left.Approvals, r.Approvals) {
		c.t.Errorf("without its rollout, the report is %+v", left)
	}
}
