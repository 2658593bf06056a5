//go:build providers

package prometheus

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
)

// promtool comes from PATH, since the Prometheus of conda-forge has none.
func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	var out bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &out
	if err := sandbox.RunChild(cmd); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, &out)
	}
}

func TestAlerts(t *testing.T) {
	promtool(t, "", "check", "rules", "../../deploy/alerts.yaml")
	promtool(t, "", "test", "rules", "testdata/alerts_test.yaml")
}

func fetch(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", answer.Status, body)
	}
	return string(body), err
}

func TestAControllerReportsItsRollout(t *testing.T) {
	c := sandbox.New(t, sandbox.Options{})
	_, err := c.AddNodes(t.Context(), sandbox.Pool(3, sandbox.NodeSpec{Name: "worker"})...)
	must(t, err)
	binary, err := sandbox.BuildRefit(t.Context())
	must(t, err)
	address, err := c.FreeAddress()
	must(t, err)
	must(t, c.Launch("controller", binary, []string{"controller", "--allow-local-commands", "--metrics-address", address.String()}, c.Env(sandbox.Refit)))
	await := func(lines ...string) (text string) {
		t.Helper()
		must(t, c.Await(t.Context(), fmt.Sprint(lines), func(ctx context.Context) (err error) {
			text, err = fetch(ctx, "http://"+address.String()+"/metrics")
			for _, line := range lines {
				if err == nil && !strings.Contains(text, "\n"+line) {
					err = fmt.Errorf("there is no %s in:\n%s", line, text)
				}
			}
			return err
		}))
		return text
	}
	await("refit_leader 1", "refit_view_stale 0")
	_, err = fetch(t.Context(), "http://"+address.String()+"/healthz")
	must(t, err)

	server, began := scrape(t, c, address.String()), time.Now()

	// worker-1 succeeds once the test lets it, worker-3 then fails, and worker-2 is held.
	leave := filepath.Join(c.Dir, "leave")
	step := `[ "$REFIT_NODE" = worker-1 ] || exit 1; until [ -e '` + leave + `' ]; do sleep 0.1; done; ` + c.Steps().Apply
	file, err := c.WriteSpec("workers", api.NodeRolloutSpec{
		Target:        api.Target{Versions: api.Versions{Version: "2"}},
		InPlace:       &api.InPlace{Transport: api.TransportLocal, Steps: api.Steps{Version: c.Steps().Version, Apply: step}},
		Stages:        []api.Stage{{Nodes: []string{"worker-1"}}},
		Notifications: []api.Notification{{SecretRef: api.SecretReference{Namespace: "default", Name: "missing"}}},
		Holds:         []api.Hold{{Nodes: []string{"worker-2"}, Reason: "later"}},
	})
	must(t, err)
	apply := exec.CommandContext(t.Context(), binary, "apply", "--yes", "-f", file)
	apply.Env = c.Env(sandbox.Refit)
	ended := make(chan error, 1)
	go func() { ended <- sandbox.RunChild(apply) }()
	must(t, c.Await(t.Context(), "a forecast", func(ctx context.Context) error {
		_, err := firstSeries(ctx, server, "refit_rollout_finish_timestamp_seconds", began)
		return err
	}))
	must(t, os.WriteFile(leave, nil, 0o600))
	if <-ended == nil {
		t.Fatal("the rollout has not failed")
	}
	promtool(t, await(`refit_rollout_phase{phase="Halted",rollout="workers"} 1`, `refit_rollout_nodes{rollout="workers",state="Failed"} 1`,
		`refit_rollout_stalled{reason="Halted",rollout="workers"} 1`, `refit_rollout_oldest_hold_timestamp_seconds{rollout="workers"}`,
		`refit_deliveries_total{channel="Notification",result="Failed"} 2`), "check", "metrics")
	wantDashboard(t, c, server, began)
}
