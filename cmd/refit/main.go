// Command refit upgrades the nodes of a Kubernetes cluster.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	// Kubeconfigs may name an authentication provider, as they do for kubectl.
	_ "k8s.io/client-go/plugin/pkg/client/auth"

	"refit.dev/refit/internal/cli"
)

func main() {
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// A terminal that closes stops Refit as Ctrl-C does, unless it runs under nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		stops = append(stops, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), stops...)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	// A closed pipe must not end a rollout in the middle of a write.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(cli.Main(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
