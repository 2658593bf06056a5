// Command scale measures Refit on a model cluster of the largest size that Kubernetes supports, and prints each figure against its target.
//
// It exits 1 if something could not be measured, but not for a missed target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// The targets, which are for fullSize nodes.
const (
	fullSize  = 5000
	maxPass   = 100 * time.Millisecond
	maxGrowth = 15
	maxPlan   = 30 * time.Second
	maxMemory = 2 << 30
	// maxError is that of any forecast.
	maxError = 0.2
)

type options struct {
	nodes, small, repeats int
	seed                  uint64
	refit, formats        string
}

func main() {
	var o options
	flag.IntVar(&o.nodes, "nodes", fullSize, "the size of the cluster")
	flag.IntVar(&o.small, "small", 200, "the size at which the forecast is compared with a whole run of its model")
	flag.IntVar(&o.repeats, "repeats", 7, "how often each pass is timed")
	flag.Uint64Var(&o.seed, "seed", 1, "fixes the workloads")
	flag.StringVar(&o.refit, "refit", "bin/refit", "the program to run")
	flag.StringVar(&o.formats, "formats", "json,yaml", "the formats of the snapshot that it reads")
	parts := flag.String("parts", "plan,passes,forecast", "what to measure")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if err := run(ctx, o, strings.Split(*parts, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "scale:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, parts []string) error {
	if o.nodes < 300 || o.small < 30 || o.repeats < 1 || flag.NArg() > 0 {
		return errors.New("it takes only flags, with -nodes at least 300, -small at least 30 and -repeats at least 1")
	}
	known := map[string]func(context.Context, options) error{"plan": reportPlan, "passes": reportPasses, "forecast": reportForecast}
	if i := slices.IndexFunc(parts, func(part string) bool { return known[part] == nil }); i >= 0 {
		return fmt.Errorf("-parts has %q, and takes plan, passes and forecast", parts[i])
	}
	fmt.Printf("%d nodes, %d pods and %d budgets, on %d CPUs (%s).\n", o.nodes, o.nodes*podsPerNode, o.nodes, runtime.NumCPU(), runtime.GOARCH)
	if o.nodes != fullSize {
		fmt.Printf("The targets are for %d nodes.\n", fullSize)
	}
	for _, part := range parts {
		if err := errors.Join(ctx.Err(), known[part](ctx, o)); err != nil {
			return err
		}
	}
	return nil
}

// table prints rows whose cells end at tabs.
func table(rows []string) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintf(w, "\n%s\n", strings.Join(rows, "\n"))
	return errors.Join(err, w.Flush())
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
