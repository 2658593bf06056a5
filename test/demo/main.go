// Command demo upgrades nine simulated nodes under a real control plane, slowly
// enough to watch. It touches no other cluster, and removes its own at the end.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/sandbox"
)

// exitGrace is how long a child has to stop by itself after Ctrl-C.
const exitGrace = 15 * time.Second

func main() {
	keep := flag.Bool("keep", false, "keep the cluster after the rollout, until Ctrl-C")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *keep)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case err != nil && interrupted:
		fmt.Println("\nInterrupted. The sandbox is gone, so there is nothing to resume.")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

type demo struct {
	cluster        *sandbox.Cluster
	refit, kubectl string
}

func run(ctx context.Context, keep bool) (err error) {
	var d demo
	fmt.Println("Building refit and finding Kubernetes binaries. The first run downloads them.")
	if d.refit, err = sandbox.BuildRefit(ctx); err != nil {
		return err
	}
	if d.kubectl, err = kubebin.Find(ctx, "kubectl"); err != nil {
		return err
	}
	fmt.Println("Starting a real control plane with nine simulated nodes and a few workloads.")
	if d.cluster, err = sandbox.Start(ctx, sandbox.Options{}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.cluster.Stop()) }()
	manifest, err := populate(ctx, d.cluster)
	if err != nil {
		return err
	}
	d.invite()
	if err := d.upgrade(ctx, manifest); err != nil {
		return err
	}
	if keep {
		if err := writePractice(manifest); err != nil {
			return err
		}
		d.stay(manifest)
		<-ctx.Done()
		return nil
	}
	fmt.Println("\nTo keep the cluster and drive a rollout yourself, run: go run ./test/demo -keep")
	return nil
}

// shell is the lines that point a second terminal at the cluster.
func (d demo) shell() string {
	return fmt.Sprintf("  export KUBECONFIG=%q\n  export PATH=%q:%q:\"$PATH\"",
		d.cluster.Kubeconfig(sandbox.Admin), filepath.Dir(d.refit), filepath.Dir(d.kubectl))
}

func (d demo) invite() {
	fmt.Printf(`
To watch from a second terminal:

%s
  refit status --watch
  refit why worker-5
  refit ui
  kubectl get pods -o wide --watch
`, d.shell())
}

func (d demo) stay(manifest string) {
	fmt.Printf(`
The cluster stays until you press Ctrl-C. To practise on it, begin at step 3 of
the quick start in docs/howto.md. Its %s is written: it has the
target %s, and a canary that soaks for %s. In a second terminal:

%s
  cd %q

%s`, practiceFile, practiceTarget, practiceSoak, d.shell(), filepath.Dir(manifest), practiceCommands)
}

func (d demo) upgrade(ctx context.Context, manifest string) error {
	judge, err := audit.Watch(ctx, d.cluster)
	if err != nil {
		return err
	}
	defer judge.Stop()
	getNodes := []string{d.kubectl, "get", "nodes", "-L", "refit.dev/state"}
	for _, command := range [][]string{
		getNodes,
		{d.kubectl, "get", "poddisruptionbudgets"},
		{d.refit, "apply", "-f", manifest, "--yes", "--assume", fmt.Sprintf("stage=%s,restart=%s", stageTime, rebootTime)},
		getNodes,
		{d.refit, "report", pool},
	} {
		if err := d.show(ctx, command[0], command[1:]); err != nil {
			return err
		}
	}
	report, err := judge.Report(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\nSeen from outside: %d restarts, at most %d nodes down at once,\n%.2f moves per pod, %d budget breaches.\n",
		len(report.Restarts), report.PeakDown(nil), report.MovesPerPod(), len(report.Breaches))
	return report.Violations()
}

// show prints a command and runs it in the foreground.
func (d demo) show(ctx context.Context, binary string, args []string) error {
	line := filepath.Base(binary) + " " + strings.Join(args, " ")
	fmt.Printf("\n$ %s\n", line)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(d.cluster.Env(sandbox.Refit), "TERM="+os.Getenv("TERM"), "NO_COLOR="+os.Getenv("NO_COLOR"))
	// The terminal sends Ctrl-C to the child too. A second signal would hurry it.
	cmd.Cancel, cmd.WaitDelay = func() error { return nil }, exitGrace
	if err := sandbox.RunChild(cmd); err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	return nil
}
