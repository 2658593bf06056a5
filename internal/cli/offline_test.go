package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/cli"
	"refit.dev/refit/test/scene"
)

const exampleRollout, exampleDump = "../../examples/kubelet-upgrade.yaml", "../../examples/dump"

// refit runs a command with a kubeconfig that does not exist, and returns its standard output, or its error output if it should fail.
func refit(t *testing.T, code int, stdin string, args ...string) string {
	t.Helper()
	var out, errs strings.Builder
	args = append(args, "--kubeconfig", filepath.Join(t.TempDir(), "none"))
	if got := cli.Main(t.Context(), args, cli.Streams{In: strings.NewReader(stdin), Out: &out, Err: &errs}); got != code {
		t.Fatalf("%q exited %d, want %d:\n%s%s", args, got, code, &out, &errs)
	}
	if code == 2 {
		return errs.String()
	}
	return out.String()
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	return value
}

func wantWords(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("the output lacks %q:\n%s", part, text)
		}
	}
}

func TestTheExamplesWorkWithoutACluster(t *testing.T) {
	wantWords(t, refit(t, 0, "", "check", "-f", exampleRollout, "--from", exampleDump), "webhook-covers-itself", "kubectl patch", "0 blockers")
	text := refit(t, 0, "", "plan", "-f", exampleRollout, "--from", exampleDump)
	wantWords(t, text, "20 nodes", "budget shop/db allows one at a time", "will not help", "From history: podStart", "By default")
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "worker-") && utf8.RuneCountInString(line) > 80 {
			t.Errorf("a row is wider than a terminal: %s", line)
		}
	}
	rollouts := refit(t, 0, "", "init", "--from", exampleDump)
	wantWords(t, refit(t, 0, rollouts, "check", "-f", "-", "--from", exampleDump), "0 blockers")
	wantWords(t, refit(t, 0, rollouts, "plan", "-f", "-", "--from", exampleDump, "--set", "target.kubeletVersion=v1.34.9"), "21 nodes", "is paused", "an earlier rollout")
}

func TestInitJSONHasNoInputsOfItsTemplate(t *testing.T) {
	pools := decode[struct{ Pools []map[string]any }](t, refit(t, 0, "", "init", "--from", exampleDump, "-o", "json")).Pools
	wantFields(t, pools, "after controlPlane kubeletVersion name nodes os osImages recipe selector")
}

func TestPlanJSON(t *testing.T) {
	type plan struct {
		DurationSeconds float64
		PodMoves        int
		Nodes           []struct {
			Name                     string
			StartSeconds, EndSeconds float64
		}
	}
	dump := scene.New(t, 4).App(scene.App{Name: "web", On: []string{"n1"}}).Dump()
	for limit, want := range map[string]float64{"1": 26, "50%": 14} {
		got := decode[plan](t, refit(t, 0, dump, "plan", "--from", "-", "-o", "json", "--set", "maxUnavailable="+limit, "--assume", "stage=4s,restart=5s,create=8s,podStart=2s,podStop=1s"))
		if got.DurationSeconds < want-2 || got.DurationSeconds > want || got.PodMoves != 1 || len(got.Nodes) != 4 || got.Nodes[3].EndSeconds != got.DurationSeconds {
			t.Errorf("with %s at once: %+v", limit, got)
		}
	}
}

func TestCheckExitsOneOnABlockerUnlessItIsWaived(t *testing.T) {
	type report struct {
		Findings, Waived []struct{ ID, Severity, Object, Message, Fix string }
	}
	dump := scene.New(t, 3).App(scene.App{Name: "db", On: []string{"n1", "n2"}, MaxUnavailable: "0"}).Dump(scene.AllKinds()...)
	got := decode[report](t, refit(t, 1, dump, "check", "--from", "-", "-o", "json"))
	if f := got.Findings[0]; len(got.Findings) != 1 || f.ID != "budget-allows-none" || f.Severity != "Blocker" || f.Object != "poddisruptionbudget shop/db" || f.Message == "" || f.Fix == "" {
		t.Errorf("%+v", got)
	}
	text := refit(t, 0, dump, "check", "--from", "-", "-o", "json", "--waive", "budget-allows-none=shop/db")
	if wantWords(t, text, `"findings": []`); len(decode[report](t, text).Waived) != 1 {
		t.Error(text)
	}
	type sarif struct {
		Version string
		Runs    []struct {
			Tool struct {
				Driver struct{ Rules []struct{ ID string } }
			}
			Results []struct {
				RuleID, Level string
				Message       struct{ Text string }
			}
		}
	}
	log := decode[sarif](t, refit(t, 1, dump, "check", "--from", "-", "-o", "sarif"))
	if run := log.Runs[0]; log.Version != "2.1.0" || run.Results[0].Level != "error" || run.Results[0].RuleID != run.Tool.Driver.Rules[0].ID || !strings.Contains(run.Results[0].Message.Text, "shop/db") {
		t.Errorf("%+v", log)
	}
}

func TestClusterTextStaysText(t *testing.T) {
	const hostile = "<script>alert(1)</script>\x1b[2J"
	dump := scene.New(t, 2).Node("n2", func(n *corev1.Node) { n.Annotations = map[string]string{"refit.dev/hold": hostile} }).Node(hostile, nil).Dump()
	path := filepath.Join(t.TempDir(), "plan.html")
	if text := refit(t, 0, dump, "plan", "--from", "-", "--html", path) + refit(t, 0, dump, "check", "--from", "-"); strings.Contains(text, "\x1b") {
		t.Errorf("an escape has reached the terminal: %q", text)
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	wantWords(t, string(page), "&lt;script&gt;", `class="draining"`)
	for _, outside := range []string{"<script", "src=", "href=", "url("} {
		if strings.Contains(string(page), outside) {
			t.Errorf("the page has %s", outside)
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	for want, args := range map[string][]string{
		"refit plan -f x.yaml":       {"plan", "x.yaml"},
		"cannot both read":           {"check", "-f", "-", "--from", "-"},
		"give a dump of one":         {"check"},
		"only check writes sarif":    {"plan", "-o", "sarif"},
		"only report writes html":    {"check", "-o", "html"},
		"with --html FILE":           {"plan", "-o", "html"},
		"cannot be the name":         {"report", "a,b=c"},
		"no history of one":          {"report", "workers", "--from", exampleDump},
		"did you mean bare-pod?":     {"check", "--from", exampleDump, "--waive", "bare-pods"},
		"there is no timing":         {"plan", "--from", exampleDump, "--assume", "reboot=1s"},
		"no workload of that name":   {"plan", "--from", exampleDump, "--assume", "podStart:shop/none=1s"},
		"with its offset":            {"plan", "--from", exampleDump, "--at", "tomorrow"},
		"such as v1.35":              {"check", "--from", exampleDump, "--control-plane", "latest"},
		"the dump has no Node":       {"check", "--from", exampleDump + "/shop.yaml"},
		"matches no node of the 21":  {"plan", "--from", exampleDump, "-f", "../../examples/karpenter.yaml"},
		"did you mean maxSurge?":     {"plan", "--from", exampleDump, "--set", "maxSurg=1"},
		"--html: open /nowhere/plan": {"plan", "--from", exampleDump, "--html", "/nowhere/plan"},
	} {
		wantWords(t, refit(t, 2, "", args...), want)
	}
}

func TestVersionNeedsNoCluster(t *testing.T) {
	got := decode[map[string]string](t, refit(t, 0, "", "version", "-o", "json"))
	if got["version"] == "" || got["go"] != runtime.Version() || got["platform"] != runtime.GOOS+"/"+runtime.GOARCH {
		t.Errorf("got %v", got)
	}
	wantWords(t, refit(t, 0, "", "version"), "refit "+got["version"])
}

type brokenWriter struct{ err error }

func (w brokenWriter) Write([]byte) (int, error) { return 0, w.err }

func TestAResultThatCannotBeWrittenIsAFailure(t *testing.T) {
	for fault, want := range map[error]string{syscall.ENOSPC: "refit: cannot write the output: " + syscall.ENOSPC.Error() + "\n", syscall.EPIPE: ""} {
		for _, args := range [][]string{{"init", "--from", exampleDump}, {"version", "-o", "json"}, {"--help"}} {
			var errs strings.Builder
			if code := cli.Main(t.Context(), args, cli.Streams{Out: brokenWriter{fault}, Err: &errs}); code != 1 || errs.String() != want {
				t.Errorf("%q exited %d on %v, and said %q", args, code, fault, &errs)
			}
		}
	}
}

func TestFlagsForDrivingNeedAFile(t *testing.T) {
	for _, command := range []string{"retry", "rollback", "upgrade"} {
		wantWords(t, refit(t, 2, "", command, "a", "--waive", "no-room"), "--waive needs -f")
		wantWords(t, refit(t, 2, "", command, "a", "--wait", "1m"), "--wait needs -f")
	}
}
