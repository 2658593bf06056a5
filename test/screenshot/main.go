// Command screenshot takes the picture of "refit ui" for the README: 40 simulated nodes under a real control plane, in mid-rollout.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/browser"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func main() {
	out := flag.String("out", "docs/ui.png", "the file to write")
	more := flag.Bool("more", false, "also write the dark scheme and a node's panel beside it")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *out, *more)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "screenshot:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out string, more bool) (err error) {
	refit, err := sandbox.BuildRefit(ctx)
	if err != nil {
		return err
	}
	c, err := sandbox.Start(ctx, sandbox.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Stop()) }()
	manifest, err := populate(ctx, c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	start := func(args ...string) io.Reader {
		cmd := exec.CommandContext(ctx, refit, args...)
		r, w := io.Pipe()
		cmd.Env, cmd.Stdout, cmd.Stderr = c.Env(sandbox.Refit), w, os.Stderr
		go func() { w.CloseWithError(sandbox.RunChild(cmd)) }()
		return r
	}
	var served view.Served
	if err := json.NewDecoder(start("ui", "--port", "0", "-o", "json")).Decode(&served); err != nil {
		return fmt.Errorf("refit ui: %w", err)
	}
	page, err := browser.Open(ctx, served.URL)
	if err != nil {
		return err
	}
	defer page.Close()
	go func() {
		for lines := bufio.NewScanner(start("apply", "-f", manifest, "--yes", "--assume", "stage=4s,restart=7s,podStop=1s")); lines.Scan(); {
			fmt.Println(lines.Text())
		}
	}()
	// One wait for each node, since a slow machine would outlast a single one.
	for done := range 17 {
		if err := page.Await(fmt.Sprintf(`document.querySelectorAll(".cell[data-state=Current]").length > %d`, done)); err != nil {
			return err
		}
	}
	return shoot(page, out, more)
}

func shoot(page *browser.Page, out string, more bool) error {
	save := func(suffix string) error {
		picture, err := page.Screenshot()
		if err != nil {
			return err
		}
		return os.WriteFile(strings.TrimSuffix(out, ".png")+suffix+".png", picture, 0o644)
	}
	if err := save(""); err != nil || !more {
		return err
	}
	return errors.Join(page.Look(1280, "dark"), save("-dark"), page.Click(".cell[data-state=Current]"), page.AwaitText("#node", "Attempt 1"), save("-node"))
}

// populate adds nodes and workloads, and returns the path of a rollout for them.
func populate(ctx context.Context, c *sandbox.Cluster) (string, error) {
	labels := map[string]string{"pool": "workers"}
	nodes := sandbox.Pool(40, sandbox.NodeSpec{
		Name: "worker", Labels: labels, Version: "1877.1", StageTime: 4 * time.Second, RebootTime: 6 * time.Second,
	}, "eu-west-1a", "eu-west-1b", "eu-west-1c")
	nodes[28].Annotations = map[string]string{api.AnnotationHold: "a migration is running"}
	if _, err := c.AddNodes(ctx, nodes...); err != nil {
		return "", err
	}
	var (
		web      = workload.App{Name: "web", Replicas: 40, MilliCPU: 500, Start: 3 * time.Second, Stop: time.Second}
		database = workload.App{Name: "database", Replicas: 5, MilliCPU: 2000, Start: 8 * time.Second, Stop: time.Second, OnePerNode: true}
		mailer   = workload.App{Name: "mailer", MilliCPU: 100, Start: time.Second}
	)
	if err := workload.Run(ctx, c, web.Deployment(), web.MaxUnavailable("2"), database.StatefulSet(), database.MaxUnavailable("1"), mailer.Deployment()); err != nil {
		return "", err
	}
	return c.WriteRollout(sandbox.Rollout{Name: "workers", NodeLabels: labels, Version: "1877.2", MaxUnavailable: 4})
}
