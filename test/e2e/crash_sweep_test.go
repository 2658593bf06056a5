package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	api "refit.dev/refit/api/v1alpha1"
)

// sweep kills the engine the first time that each kind of write has been stored, before it hears so.
type sweep struct {
	mu     sync.Mutex
	engine *os.Process
	seen   map[string]bool
	kills  int
}

func (s *sweep) tap(response *http.Response) error {
	if response.Request.Method == http.MethodGet || response.StatusCode >= http.StatusMultipleChoices || response.Request.URL.Query().Has("dryRun") {
		return nil
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	kind := kindOfWrite(response.Request, body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if kind == "" || s.seen[kind] {
		return nil
	}
	s.seen[kind] = true
	_ = s.engine.Kill()
	return errors.New("the engine is killed")
}

// kindOfWrite names a write by its pool and by the state that it has stored. It is "" for one that stores none.
func kindOfWrite(request *http.Request, stored []byte) string {
	path := strings.Split(request.URL.Path, "/")
	pool := func(name string) string { return strings.Split(name, "-")[0] }
	switch last := len(path) - 1; {
	case path[last] == "eviction":
		return pool(path[last-1]) + " eviction"
	case path[last-1] == "nodes" && request.Method == http.MethodDelete:
		return pool(path[last]) + " node deleted"
	case path[last-1] == "nodes":
		var node corev1.Node
		var claim api.Claim
		_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(stored, nil, &node)
		if json.Unmarshal([]byte(node.Annotations[api.AnnotationClaim]), &claim) == nil {
			return fmt.Sprintf("%s claim %s%s, applied %t", pool(node.Name), claim.Phase, claim.Purpose, claim.Applied != nil)
		}
		return fmt.Sprintf("%s node %s %v", pool(node.Name), node.Labels[api.LabelState], temporaryMarks(&node))
	case slices.Contains(path, "nodeupgrades"):
		var u api.NodeUpgrade
		_ = json.Unmarshal(stored, &u)
		kind := fmt.Sprintf("%s record %s", u.Spec.Rollout, u.Status.Phase)
		if r := u.Status.Replacement; r != nil {
			for _, o := range r.Orders {
				kind += ", order " + string(o.State)
			}
			kind += fmt.Sprintf(", removal %q, finalizers %d", r.Removal, len(u.Finalizers))
		}
		return kind
	case slices.Contains(path, "noderollouts"):
		var r api.NodeRollout
		_ = json.Unmarshal(stored, &r)
		return fmt.Sprintf("%s rollout %s, finalizers %d", r.Name, r.Status.Phase, len(r.Finalizers))
	}
	return ""
}

// killOnce is a script that, at the end of its first run, kills the engine that has started it, unless that is dead already.
func killOnce(dir, name, script string) string {
	return fmt.Sprintf("engine=$(cat '%[1]s/pid')\n(\n%[3]s\n) || exit\n"+
		`if mkdir '%[1]s/%[2]s' && [ "$engine" = "$(cat '%[1]s/pid')" ]; then kill -9 "$engine" || :; fi 2>/dev/null`, dir, name, script)
}

// killedInSteps makes each of a rollout's scripts kill an engine.
func killedInSteps(dir string) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) {
		scripts := map[api.Step]*string{}
		if in := r.Spec.InPlace; in != nil {
			// An intent whose act was never begun is acted on after this time.
			in.RestartTimeout = &metav1.Duration{Duration: 15 * time.Second}
			scripts[api.StepVersion], scripts[api.StepStage], scripts[api.StepApply] = &in.Steps.Version, &in.Steps.Stage, &in.Steps.Apply
		}
		if replace := r.Spec.Replace; replace != nil {
			scripts[api.StepCreate], scripts[api.StepDelete] = &replace.Command.Create, &replace.Command.Delete
		}
		for step, script := range scripts {
			*script = killOnce(dir, r.Name+" step "+string(step), *script)
		}
	}
}

// relay starts one engine after another, until one lives to see the stored rollouts complete.
func (s *sweep) relay(c everyStrategy, dir string, args []string) {
	for {
		s.mu.Lock()
		engine := c.launch(invocation{args: args, quiet: true})
		s.engine = engine.cmd.Process
		c.must(os.WriteFile(filepath.Join(dir, "pid"), []byte(strconv.Itoa(s.engine.Pid)), 0o600))
		s.mu.Unlock()
		finished := false
		for deadline := time.Now().Add(3 * time.Minute); engine.running(); {
			select {
			case <-engine.done:
			case <-time.After(2 * time.Second):
				if finished = c.done(); finished {
					engine.kill()
				} else if time.Now().After(deadline) {
					c.t.Fatalf("nothing moves:\n%s\n%s", &c.refit("status").output, &engine.output)
				}
			}
		}
		if engine.cmd.ProcessState.Exited() {
			c.t.Fatalf("the engine ended by itself:\n%s", &engine.output)
		}
		// Its holder is known to be dead, so the next one need not wait for it to lapse.
		_ = c.Client.CoordinationV1().Leases(api.LeaseNamespace).Delete(c.ctx(), api.LeaseName, metav1.DeleteOptions{})
		if finished {
			return
		}
		s.kills++
	}
}

func TestKillAfterEachKindOfWriteAndAct(t *testing.T) {
	t.Parallel()
	s, acts, sweep := newEveryStrategy(t), t.TempDir(), &sweep{seen: map[string]bool{}}
	args := append([]string{"controller", "--allow-local-commands"}, s.Proxy(t, sweep.tap)...)
	// In turn, so that one pool's kills do not pile up on another's act: after two that may have restarted it, a node fails.
	for _, pool := range []string{inPlacePool, replacePool, eitherPool, onDeletePool} {
		s.store(pool, killedInSteps(acts))
		sweep.relay(s, acts, args)
	}

	s.wantSafeEnd()
	sweep.mu.Lock()
	defer sweep.mu.Unlock()
	entries, err := os.ReadDir(acts)
	s.must(err)
	for _, entry := range entries {
		if entry.IsDir() {
			sweep.seen[entry.Name()] = true
		}
	}
	kinds := strings.Join(slices.Sorted(maps.Keys(sweep.seen)), "\n")
	t.Logf("%d kills, after %d kinds:\n%s", sweep.kills, len(sweep.seen), kinds)
	inPlace := []string{"step version", "step stage", "claim Draining", "eviction", "claim Restarting", "step apply", "record Succeeded", "node Current", "rollout Complete"}
	replace := []string{"record Provisioning, order Ordered", "step create", "claim DrainingRemove", "eviction", "step delete", "record Succeeded", "rollout Complete"}
	for pool, wanted := range map[string][]string{inPlacePool: inPlace, replacePool: replace, eitherPool: slices.Concat(inPlace, replace[:2]), onDeletePool: replace} {
		for _, kind := range wanted {
			if !strings.Contains(kinds, pool+" "+kind) {
				t.Errorf("no engine was killed after: %s %s", pool, kind)
			}
		}
	}
}
