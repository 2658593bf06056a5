// Package cli is the refit command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/terminal"
)

// Streams are a command's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// exitCode is part of the public contract.
type exitCode int

const (
	exitDone       exitCode = 0
	exitFailed     exitCode = 1
	exitUsage      exitCode = 2
	exitIncomplete exitCode = 3
)

// exit is an error with its exit code. Any other error is bad usage or input.
type exit struct {
	code exitCode
	// err is nil where all has been said already.
	err error
}

func (e exit) Error() string { return fmt.Sprintf("exit %d: %v", e.code, e.err) }

func failed(format string, args ...any) error {
	return exit{code: exitFailed, err: fmt.Errorf(format, args...)}
}

// app is what all commands share.
type app struct {
	In         io.Reader
	Out, Err   *terminal.Stream
	backlog    backlog
	connection connection
	output     format
}

// Main runs the command line and returns the exit code. Cancelling ctx asks it to stop.
func Main(ctx context.Context, args []string, streams Streams) int {
	// client-go logs what Refit reports itself, in better words.
	klog.SetLogger(logr.Discard())
	var screen terminal.Screen
	a := &app{In: streams.In, Out: screen.Stream(streams.Out), Err: screen.Stream(streams.Err)}
	a.backlog.to = a.Err
	root := a.command()
	switch program := filepath.Base(os.Args[0]); {
	case strings.HasPrefix(program, "kubectl-"):
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl refit"}
	case strings.HasPrefix(program, "kubectl_complete-"):
		// kubectl runs the program of this name to complete a plugin's arguments.
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	ran, err := root.ExecuteContextC(ctx)
	a.backlog.flush(lastWarnings)
	end := exit{code: exitUsage, err: a.unwritten(ran, err)}
	if end.err == nil {
		return int(exitDone)
	}
	if !errors.As(end.err, &end) && ctx.Err() != nil {
		end = exit{code: exitFailed, err: errInterrupted}
	}
	if end.err != nil {
		for line := range strings.Lines("refit: " + end.err.Error()) {
			tell(a.Err, "%s\n", fleet.Text(strings.TrimSuffix(line, "\n"), 4096))
		}
	}
	return int(end.code)
}

// unwritten fails a command whose output is its result and was lost, unless it has more to say than a bare exit 1.
func (a *app) unwritten(cmd *cobra.Command, err error) error {
	lost := a.Out.Err()
	end, _ := errors.AsType[exit](err)
	bare := end.code == exitFailed && end.err == nil
	switch _, acts := cmd.Annotations[annotationActs]; {
	case lost == nil, acts, err != nil && !bare:
		return err
	case errors.Is(lost, syscall.EPIPE):
		// Whoever closed the pipe knows.
		return exit{code: exitFailed}
	}
	return failed("cannot write the output: %w", lost)
}

// annotationActs marks a command whose result is what it does, so that lost output never fails it.
const annotationActs = "acts"

func acting(commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		cmd.Annotations = map[string]string{annotationActs: ""}
	}
	return commands
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:   "refit",
		Short: "Upgrade the nodes of a Kubernetes cluster as fast as its disruption budgets allow",
		Long: `Refit upgrades the nodes of a Kubernetes cluster as fast as its disruption
budgets allow.

Exit codes: 0 done, or no blocker; 1 failed, halted or blocked; 2 bad usage or
input; 3 incomplete, because what is left is held, leased, skipped or waits for
a person.`,
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return a.output.suits(cmd)
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see: %s --help", err, cmd.CommandPath())
	})
	a.connection.bind(root.PersistentFlags())
	root.PersistentFlags().VarP(&a.output, "output", "o", "print the result as json or yaml")
	group(root, "before", "Before an upgrade:", a.scaffold(), a.recipes(), a.importer(), a.snapshot(), a.check(), a.plan())
	group(root, "run", "Run and watch:", append(acting(a.apply(), a.upgrade()), a.status(), a.why(), a.ui(), a.report())...)
	group(root, "steer", "Steer:", acting(a.pause(), a.resume(), a.approve(), a.hold(), a.release(), a.retry(), a.rollback(), a.abort(), a.cleanup())...)
	group(root, "cluster", "In the cluster:", a.controller(), a.agent())
	root.AddCommand(a.version())
	a.complete(root)
	shortenHelp(root)
	return root
}

// group adds commands under a title of the help.
func group(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = id
		root.AddCommand(cmd)
	}
}

// needs is a check for exactly one argument, with a message that names it.
func needs(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s needs the name of one %s; usage: %s", cmd.Name(), what, cmd.UseLine())
		}
		return nil
	}
}

// say leaves an error with the stream: a closed one must not stop a rollout.
func say(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }
