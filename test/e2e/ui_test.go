package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"k8s.io/apimachinery/pkg/api/equality"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/browser"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

// markup would make an element if it were read as HTML.
func markup(where string) string {
	return fmt.Sprintf(`</pre></script><img/id=%s/src/onerror=window.hacked=1>`, where)
}

// startUI serves the page as a user who has only the permissions that the test gives to Limited.
func (c *cluster) startUI(port string) (*process, *url.URL) {
	c.t.Helper()
	p := c.launch(invocation{args: []string{"ui", "--port", port, "-o", "json"}, user: sandbox.Limited})
	p.awaitOutput("}")
	var served view.Served
	c.must(json.Unmarshal([]byte(p.stdout.String()), &served))
	address, err := url.Parse(served.URL)
	c.must(err)
	if address.Hostname() != "127.0.0.1" {
		c.t.Fatalf("it listens on %s", address)
	}
	return p, address
}

func TestUIFollowsARolloutInABrowser(t *testing.T) {
	t.Parallel()
	nodes := sandbox.Pool(4, sandbox.NodeSpec{Name: "worker", Version: markup("old")}, "a", "b")
	nodes[0].Annotations = goesFirst
	c := newClusterWith(t, sandbox.Options{}, append(nodes, sandbox.NodeSpec{Name: drainSpare, Labels: map[string]string{poolLabel: drainSpare}})...)
	web := workload.App{Name: "web", Replicas: 3, Annotations: map[string]string{sandbox.NeverReadyAnnotation: "true"}}
	c.drainPlace("worker-1", web.Deployment())
	c.drainMakeReady(web)
	c.deploy(web.MaxUnavailable("1"))
	c.drainPlace("worker-2", workload.App{Name: "lonely"}.Deployment())

	server, address := c.startUI("0")
	c.refit("ui", "--port", address.Port()).wantExit(2).wantOutput("address already in use", "--port 0")
	page, err := browser.Open(c.ctx(), address.String())
	c.must(err)
	defer page.Close()
	c.must(page.AwaitText("#alarm", "The cluster cannot be read", "forbidden"))
	c.adminKubectl("apply", "-f", "../../examples/rbac-viewer.yaml")
	c.adminKubectl("create", "clusterrolebinding", "viewer", "--clusterrole=refit-viewer", "--user="+string(sandbox.Limited))
	c.must(page.AwaitText("main", "There are no rollouts", "worker-4"))

	// worker-1 cannot be drained before the successor of its first pod is ready.
	c.refit("hold", "worker-4", "--reason", markup("hold")).wantExit(0)
	file := c.rolloutFile(beforeStageStep("echo '"+markup("output")+"'\n"), func(r *api.NodeRollout) { r.Spec.Target.Version = markup("new") })
	run := c.startApply(file)
	c.must(page.AwaitText(".pool", "Going ", "0 of 4 nodes are current", markup("new"), markup("hold"), "First forecast"))
	c.must(page.AwaitText(".holdup", "worker-1", "poddisruptionbudget default/web", "is not ready"))
	c.must(page.AwaitText(".end", "At "))
	c.must(page.AwaitText("#findings", "single-replica", "lonely"))
	for cell, state := range map[string]string{"a] [data-name=worker-1": "Draining", "a] [data-name=worker-3": "Outdated", "b] [data-name=worker-4": "Held"} {
		c.must(page.AwaitText(".pool [aria-label="+cell+"]", state))
	}
	first := c.status(defaultPool).FirstForecast

	// By keyboard: the chain is that of refit why, and the history has the step's output.
	c.must(page.Press("/", "ker-3", kb.Enter))
	c.must(page.AwaitText("#node", "worker-3", "Outdated", "Target: version "+markup("new"), "NoSlot", "node worker-1 is Draining", "waits for pod default/web-"))
	why := c.why("worker-3").Rollouts[0]
	c.must(page.AwaitText("#node", why.Wait.Message, why.Chain[len(why.Chain)-1].Message, why.Command))
	c.must(page.Press(kb.Tab, kb.Tab, kb.Enter))
	c.must(page.AwaitText("#node", "Attempt 1", "Staging", "from version "+markup("old"), markup("output")))
	c.must(page.Await(`location.hash == "#node=worker-1" && document.activeElement.id == "node"`))
	c.must(page.Await(`!window.hacked && !document.querySelector("img")`))
	c.must(page.Press(kb.Escape))
	c.must(page.Await(`document.getElementById("node").hidden && document.activeElement.id == "find"`))

	// Without an engine, a cluster or a server it says so, and it recovers by itself.
	run.signal(os.Interrupt)
	run.wait()
	c.must(page.AwaitText(".health", "No engine"))
	c.must(c.StopAPIServer())
	c.must(page.AwaitText("body", "Out of date. What you see is from", "Not live", "worker-4"))
	c.must(c.StartAPIServer(c.ctx()))
	c.must(page.Await(`!document.getElementById("alarm").innerText`))
	server.signal(os.Interrupt)
	server.wantExit(0)
	c.must(page.AwaitText("#alarm", "No answer from refit ui"))
	c.startUI(address.Port())
	c.must(page.Await(`!document.getElementById("alarm").innerText`))

	c.refit("release", "worker-4").wantExit(0)
	c.adminKubectl("delete", "deployment", "web")
	c.apply(file).wantExit(0)
	c.must(page.AwaitText(".pool", "Complete", "4 of 4 nodes are current", "Ended", "4 upgraded in this round", "First forecast"))
	c.must(page.Await(`document.querySelectorAll(".pool .cell[data-state=Current]").length == 4 && document.title.startsWith("workers: Complete, 4/4")`))
	if last := c.status(defaultPool).FirstForecast; first == nil || !equality.Semantic.DeepEqual(first, last) || first.Waypoints[len(first.Waypoints)-1].Nodes != 3 {
		t.Errorf("the first forecast, of 3 nodes, was %+v and is %+v", first, last)
	}
	if faults := page.Faults(); len(faults) > 0 {
		t.Errorf("the console has %q", faults)
	}
	requests, err := audit.Read(c.Cluster, sandbox.Limited)
	c.must(err)
	writes := slices.DeleteFunc(slices.Clone(requests), func(r audit.Request) bool { return slices.Contains([]string{"get", "list", "watch"}, r.Verb) })
	if len(requests) == 0 || len(writes) > 0 {
		t.Errorf("of its %d requests, these do not read: %v", len(requests), writes)
	}
}
