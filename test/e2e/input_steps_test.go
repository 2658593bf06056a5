package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
)

func TestRunawayStepsAreCutOff(t *testing.T) {
	t.Parallel()
	const hang, flood = "echo last words; sleep 600", "yes last words"
	cases := []struct {
		pool, script string
		step         api.Step
		reason       api.Reason
		end          api.StepEnd
		says         string
	}{
		{"version-hangs", hang, api.StepVersion, api.ReasonVersionUnknown, api.StepTimedOut, "inPlace.stepTimeouts.version"},
		{"stage-hangs", hang, api.StepStage, api.ReasonStepFailed, api.StepTimedOut, "inPlace.stepTimeouts.stage"},
		{"stage-floods", flood, api.StepStage, api.ReasonStepFailed, api.StepFlooded, "flooded"},
		{"apply-hangs", hang, api.StepApply, api.ReasonStepFailed, api.StepTimedOut, "inPlace.stepTimeouts.apply"},
		{"apply-floods", flood, api.StepApply, api.ReasonStepFailed, api.StepFlooded, "flooded"},
	}
	c := newCluster(t, 0)
	var nodes []sandbox.NodeSpec
	var files []string
	for _, tt := range cases {
		nodes = append(nodes, soleNodeOf(tt.pool))
		files = append(files, c.rolloutFile(forPool(tt.pool), func(r *api.NodeRollout) {
			var limit *metav1.Duration
			if tt.script == hang {
				limit = &metav1.Duration{Duration: 5 * time.Second}
			}
			switch in := r.Spec.InPlace; tt.step {
			case api.StepVersion:
				in.Steps.Version, in.StepTimeouts.Version = tt.script, limit
			case api.StepStage:
				in.Steps.Stage, in.StepTimeouts.Stage = tt.script, limit
			case api.StepApply:
				in.Steps.Apply, in.StepTimeouts.Apply = tt.script, limit
			}
		}))
	}
	c.addNodes(nodes...)

	run := c.refit(applyArgs(files, "--wait", "0s")...).wantExit(1).wantOutput("| last words")
	if size := len(run.output.String()); size > 64<<10 {
		t.Errorf("apply printed %d bytes", size)
	}
	for _, tt := range cases {
		t.Run(tt.pool, func(t *testing.T) {
			c := c.in(t)
			s := c.why(tt.pool).Rollouts[0]
			if s.Wait == nil || s.Wait.Reason != tt.reason || s.LastStep == nil || s.LastStep.Step != tt.step || s.LastStep.End != tt.end {
				t.Errorf("why gives %+v after %+v, want %s after a %s step that is %s", s.Wait, s.LastStep, tt.reason, tt.step, tt.end)
			}
			if text := c.whyText(tt.pool); !containsEach(text, []string{tt.says, "cut off", "| last words"}) || len(text) > 16<<10 {
				t.Errorf("why says:\n%s", text)
			}
			c.wantNotRestarted(tt.pool)
		})
	}
	c.wantNoMarks("version-hangs", "stage-hangs", "stage-floods")
}

func TestForeignTextStaysText(t *testing.T) {
	t.Parallel()
	const (
		shell  = "; touch ran $(touch ran) `touch ran` '\"$HOME\" | * #"
		escape = "\x1b]0;title\a\x1b[2J\u009b31m\u202e"
	)
	odd, loud, held := soleNodeOf("odd"), soleNodeOf("loud"), soleNodeOf("held")
	odd.Version, loud.Version = "1"+shell, "1"+escape
	held.Annotations = map[string]string{api.AnnotationHold: "ask Sam" + escape}
	c := newClusterWith(t, sandbox.Options{}, odd, loud, held, soleNodeOf("echo"))
	const secret = "s3cret-of-the-hook"
	c.adminKubectl("create", "secret", "generic", "token", "--from-literal=Authorization=Bearer "+secret)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no such token"+escape+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer"), http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	files := []string{
		c.rolloutFile(forPool("echo"), func(r *api.NodeRollout) {
			r.Spec.Hooks.BeforeDrain = api.HookList{{Name: "call", HTTP: &api.HTTP{Endpoint: api.Endpoint{
				URL: server.URL, HeadersFrom: &api.SecretReference{Namespace: metav1.NamespaceDefault, Name: "token"},
			}}}}
		}),
		c.rolloutFile(forPool("odd"), func(r *api.NodeRollout) {
			r.Spec.Target.Version = "2" + shell
			r.Spec.InPlace.Steps.Apply = `printf '%s\n' "$REFIT_PREVIOUS_VERSION" "$REFIT_VERSION" >seen; ` + r.Spec.InPlace.Steps.Apply
		}),
		c.rolloutFile(forPool("loud"), func(r *api.NodeRollout) {
			r.Spec.InPlace.Steps.Stage = `printf 'disk \033]0;title\007\033[2J\302\233\377\000full\n'; exit 1`
		}),
		c.rolloutFile(forPool("held")),
	}

	run := c.refit(applyArgs(files)...).wantExit(1)

	seen, err := os.ReadFile(filepath.Join(c.Dir, "seen"))
	c.must(err)
	if want := "1" + shell + "\n2" + shell + "\n"; string(seen) != want {
		t.Errorf("the apply step was given %q, want %q", seen, want)
	}
	c.wantNoChanges()
	if state := c.node("odd").Labels[api.LabelState]; state != string(api.NodeCurrent) {
		t.Errorf("odd is %s", state)
	}
	said := func(args ...string) string { return c.refit(args...).output.String() }
	const refusal = "no such token"
	for _, output := range [][2]string{
		{"2" + shell, run.output.String()}, {refusal, run.output.String()},
		{"ask Sam", said("status")}, {"ask Sam", said("check", "-f", files[3])}, {"ask Sam", said("plan", "-f", files[3])},
		{"full", c.whyText("loud")}, {"is Held in", c.whyText("held")}, {refusal, c.whyText("echo")},
		{"no node", c.refit("why", "x"+escape).wantExit(2).output.String()},
		{"full", said("report", "loud")}, {"full", said("report", "loud", "-o", "markdown")}, {refusal, said("report", "echo", "-o", "html")},
		{refusal, c.adminKubectl("get", "events", "-o", "jsonpath={.items[*].message}")},
		{refusal, c.adminKubectl("get", "noderollouts,nodeupgrades", "-o", "jsonpath={.items[*].status}")},
	} {
		want, text := output[0], output[1]
		if !strings.Contains(text, want) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) }) {
			t.Errorf("want %q and no control character in %q", want, text)
		}
		if strings.Contains(text, secret) || strings.Contains(text, c.ConfigFor(sandbox.Refit).BearerToken) {
			t.Errorf("a secret is in %q", text)
		}
	}
}
