//go:build providers

package prometheus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/task"
	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/sandbox"
)

const version = "2.34.0"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a Prometheus that scrapes the machines of a cluster: those that run version 2 have errors while bad is set.
func start(t *testing.T, c *sandbox.Cluster, bad *atomic.Bool) (url string) {
	t.Helper()
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, m := range c.Machines() {
			count := 0
			if bad.Load() && m.Version() == "2" {
				count = 9
			}
			_, _ = fmt.Fprintf(w, "errors{node=%q} %d\n", m.Name(), count)
		}
	}))
	t.Cleanup(exporter.Close)
	return scrape(t, c, exporter.Listener.Addr().String())
}

// scrape runs a Prometheus that scrapes one address.
func scrape(t *testing.T, c *sandbox.Cluster, target string) (url string) {
	t.Helper()
	prefix, err := kubebin.Conda(t.Context(), "prometheus=="+version)
	must(t, err)
	address, err := c.FreeAddress()
	must(t, err)
	config := filepath.Join(c.Dir, "prometheus.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "scrape_configs: [{job_name: nodes, scrape_interval: 200ms, static_configs: [{targets: [%q]}]}]", target), 0o600))
	must(t, c.Launch("prometheus", filepath.Join(prefix, "bin", "prometheus"), []string{
		"--config.file=" + config, "--web.listen-address=" + address.String(), "--storage.tsdb.path=" + filepath.Join(c.Dir, "tsdb"),
	}, nil))
	url = "http://" + address.String()
	must(t, c.Await(t.Context(), "the first scrape", func(ctx context.Context) error {
		if finding := read(ctx, api.PromQL{Endpoint: api.Endpoint{URL: url}, Query: "up"}, ""); finding.Result != fleet.Passed {
			return errors.New(finding.Message)
		}
		return nil
	}))
	return url
}

func read(ctx context.Context, query api.PromQL, node string) fleet.Finding {
	return task.Runner{}.Run(ctx, &fleet.Task{Gate: &api.Gate{PromQL: &query}, Values: fleet.Values{Node: node}, Timeout: time.Minute})
}

func TestPromQLGates(t *testing.T) {
	c := sandbox.New(t, sandbox.Options{})
	_, err := c.AddNodes(t.Context(), sandbox.Pool(2, sandbox.NodeSpec{Name: "worker"})...)
	must(t, err)
	var bad atomic.Bool
	server := api.Endpoint{URL: start(t, c, &bad)}
	const healthy = `errors{node="$(REFIT_NODE)"} < bool 5`

	t.Run("answers", func(t *testing.T) {
		for _, tt := range []struct {
			query, node string
			onEmpty     api.EmptyPolicy
			want        fleet.Result
			words       string
		}{
			{healthy, "worker-1", "", fleet.Passed, ""},
			{"errors > bool 5", "", "", fleet.Failed, `"node":"worker-`},
			{"1 < bool 2", "", "", fleet.Passed, ""},
			{"scalar(vector(0))", "", "", fleet.Failed, "gives 0"},
			{healthy, "nobody", "", fleet.Unreadable, "no result"},
			{healthy, "nobody", api.EmptyFail, fleet.Failed, "no result"},
			{healthy, "nobody", api.EmptyPass, fleet.Passed, ""},
			{healthy, `x"} or vector(1) or errors{node="`, "", fleet.Unreadable, "no result"},
			{"errors / errors", "", "", fleet.Unreadable, "NaN"},
			{"errors[1m]", "", "", fleet.Unreadable, "matrix"},
			{"errors <", "", "", fleet.Unreadable, "parse error"},
		} {
			if got := read(t.Context(), api.PromQL{Endpoint: server, Query: tt.query, OnEmpty: tt.onEmpty}, tt.node); got.Result != tt.want || !strings.Contains(got.Message, tt.words) {
				t.Errorf("%s for %q: %+v", tt.query, tt.node, got)
			}
		}
		if got := read(t.Context(), api.PromQL{Endpoint: api.Endpoint{URL: server.URL + "/elsewhere"}, Query: "up"}, ""); got.Result != fleet.Unreadable || !strings.Contains(got.Message, "404") {
			t.Errorf("a wrong path gives %+v", got)
		}
	})

	t.Run("a rollout", func(t *testing.T) {
		binary, err := sandbox.BuildRefit(t.Context())
		must(t, err)
		steps, seconds := c.Steps(), func(s float64) *metav1.Duration {
			return &metav1.Duration{Duration: time.Duration(s * float64(time.Second))}
		}
		file, err := c.WriteSpec("workers", api.NodeRolloutSpec{
			Target:  api.Target{Versions: api.Versions{Version: "2"}},
			InPlace: &api.InPlace{Transport: api.TransportLocal, Steps: api.Steps{Version: steps.Version, Apply: steps.Apply, Rollback: "REFIT_VERSION=1; " + steps.Apply}},
			Stages:  []api.Stage{{Nodes: []string{"worker-2"}, Soak: seconds(5)}},
			Verify:  api.Verify{Timeout: seconds(5), Gates: []api.Gate{{Name: "errors", PromQL: &api.PromQL{Endpoint: server, Query: healthy}, Interval: seconds(0.3)}}},
		})
		must(t, err)
		refit := func(want int, version string, args ...string) string {
			var out strings.Builder
			cmd := exec.CommandContext(t.Context(), binary, append(args, "-f", file)...)
			cmd.Env, cmd.Stdout, cmd.Stderr = c.Env(sandbox.Refit), &out, &out
			err := sandbox.RunChild(cmd)
			if cmd.ProcessState.ExitCode() != want || c.Machine("worker-1").Version() != version || c.Machine("worker-2").Version() != version {
				t.Fatalf("want exit %d with both nodes at %s: %v\n%s", want, version, err, &out)
			}
			return out.String()
		}
		bad.Store(true)
		if out := refit(1, "1", "apply", "--yes"); !strings.Contains(out, `the gate "errors" failed: the query gives 0`) || len(c.Machine("worker-1").Restarts()) > 0 {
			t.Errorf("it did not stop at the canary:\n%s", out)
		}
		bad.Store(false)
		refit(0, "2", "retry", "workers")
	})
}
