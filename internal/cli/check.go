package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/apiuse/scan"
	"refit.dev/refit/internal/engine"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/preflight"
	"refit.dev/refit/internal/probe"
	"refit.dev/refit/internal/transport"
	"refit.dev/refit/internal/transport/agent"
	"refit.dev/refit/internal/view"
)

// readsAtOnce bounds the version steps that check runs side by side.
const readsAtOnce = 32

func (a *app) check() *cobra.Command {
	var options sceneOptions
	var nextServer string
	var noSteps bool
	cmd := &cobra.Command{
		Use:   "check [-f FILE] [--from DUMP]",
		Short: "Say what would block an upgrade or be harmed by it",
		Long: `Say what would block an upgrade or be harmed by it. It changes nothing. Without
-f it judges a drain of every node, by whatever tool. On a cluster it makes dry
runs, and runs the file's version step to see which hosts answer. It exits 1 if
there is a blocker. -o also takes sarif.`,
		Example: `  refit check
  refit check -f rollout.yaml --waive budget-allows-none=shop/db
  refit check --from cluster.yaml --control-plane v1.35 -o sarif`,
		Args:        noWords("-f"),
		Annotations: writes(formatSARIF),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if _, ok := fleet.Minor(nextServer); !ok && nextServer != "" {
				return fmt.Errorf("--control-plane is %q, and must be a version of Kubernetes such as v1.35", nextServer)
			}
			s, err := a.subject(ctx, options)
			if err != nil {
				return err
			}
			if s.NextServer = nextServer; s.client != nil {
				if err := s.inquire(ctx, !noSteps); err != nil {
					return err
				}
			}
			report, err := interruptible(ctx, func() preflight.Report { return preflight.Run(s.Scene, s.names()...) })
			if err != nil {
				return err
			}
			return a.showFindings(report, slices.Concat(options.files, options.from))
		},
	}
	options.bind(cmd.Flags())
	cmd.Flags().StringVar(&nextServer, "control-plane", "", "also judge an upgrade of the control plane to this `VERSION` by other means, such as a cloud's")
	cmd.Flags().BoolVar(&noSteps, "no-steps", false, "run no version step, as for a file that you do not trust")
	return cmd
}

func (a *app) showFindings(report preflight.Report, files []string) (err error) {
	if a.output == formatSARIF {
		a.output = formatJSON
		err = show(a, view.NewSARIF(report, files), "")
	} else {
		err = show(a, report, view.Findings(report))
	}
	if err == nil && report.Count(preflight.Blocker) > 0 {
		return exit{code: exitFailed}
	}
	return err
}

// inquire gathers all that only a live cluster and its hosts can say.
func (s *subject) inquire(ctx context.Context, steps bool) error {
	if s.APIs.Merge(scan.Cluster(ctx, s.client)); !s.OtherTool {
		if steps {
			s.readVersions(ctx)
		}
		if err := s.readPermissions(ctx); err != nil {
			return err
		}
	}
	s.probe(ctx)
	return ctx.Err()
}

// probe makes the dry runs, and looks for removed APIs if they could block.
func (s *subject) probe(ctx context.Context) {
	for _, name := range s.names() {
		q := preflight.Ask(s.Scene, name)
		before := s.Answers
		s.Answers = probe.Ask(ctx, s.client, q, before)
		s.Untried, s.PodsUntried = cmp.Or(s.Untried, before.Untried), cmp.Or(s.PodsUntried, before.PodsUntried)
		if maps.Copy(s.Unreachable, before.Unreachable); q.APIs && !s.APIs.Scanned {
			s.APIs.Merge(scan.Cluster(ctx, s.client))
		}
	}
	s.APIs.Sort()
}

func (s *subject) readPermissions(ctx context.Context) error {
	common, err := s.client.Lacking(ctx, append(kube.EnginePermissions(), kube.StorePermission()))
	if err != nil {
		return err
	}
	s.Lacking = map[string][]string{}
	for _, r := range s.rollouts {
		own, err := s.client.Lacking(ctx, kube.PermissionsFor(r.NodeRollout))
		if err != nil {
			return err
		}
		s.Lacking[r.Name] = slices.Concat(common, own)
	}
	// Whoever may not read the Lease is judged as one who will run the rollout.
	holder, _ := s.client.ActiveEngine(ctx, time.Now())
	s.Delegated = holder != nil && holder.Command == kube.ControllerCommand
	return nil
}

// readVersions runs the version steps that an engine would begin with, and no other.
func (s *subject) readVersions(ctx context.Context) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	router := transports(s.client)
	absent := sync.OnceValue(func() map[types.UID]bool { return agent.Absentees(ctx, s.client) })
	for _, step := range plan.VersionSteps(s.Fleet, s.Pending, s.Now) {
		if step.Route.Transport == api.TransportAgent {
			// An order to an agent is a write, so only a report that an engine has left can tell anything.
			if absent()[step.Route.NodeUID] {
				mu.Lock()
				s.Pending.Runs[step.Key] = fleet.Run{Running: step.Tag}.Finish(transport.NotStarted(step.Name, agent.ErrNoAgent)().StepResult, "", time.Now())
				mu.Unlock()
			}
			continue
		}
		group.Go(func() error {
			out := router.Start(ctx, engine.CommandOf(step))()
			mu.Lock()
			defer mu.Unlock()
			s.Pending.Runs[step.Key] = fleet.Run{Running: step.Tag}.Finish(out.StepResult, out.Stdout, time.Now())
			return nil
		})
	}
	// None returns an error.
	_ = group.Wait()
}
