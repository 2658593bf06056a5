package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"refit.dev/refit/internal/dump"
	"refit.dev/refit/internal/sim"
)

// reportPlan runs the program itself on a snapshot. It should come first: on Linux, a child's peak memory is at least its parent's.
func reportPlan(ctx context.Context, o options) (err error) {
	dir, err := os.MkdirTemp("", "refit-scale-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	manifest, snapshot := filepath.Join(dir, "rollout.yaml"), filepath.Join(dir, "snapshot")
	if err := os.WriteFile(manifest, []byte(rollout), 0o600); err != nil {
		return err
	}
	rows := []string{fmt.Sprintf("refit plan --from\tTime\tUnder %v\tCPU\tMemory\tUnder %d GiB\tForecast", maxPlan, maxMemory>>30)}
	for format := range strings.SplitSeq(o.formats, ",") {
		size, err := writeSnapshot(snapshot, format, o)
		if err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, o.refit, "plan", "-f", manifest, "--from", snapshot, "-o", "json")
		cmd.Stderr = os.Stderr
		began := time.Now()
		out, err := cmd.Output()
		took, forecast := time.Since(began), sim.Forecast{}
		if err == nil {
			err = json.Unmarshal(out, &forecast)
		}
		if err != nil {
			return fmt.Errorf("%s plan: %w", o.refit, err)
		}
		if !forecast.Complete || len(forecast.Nodes) != o.nodes {
			return fmt.Errorf("the forecast has %d of the %d nodes, and leaves %d", len(forecast.Nodes), o.nodes, len(forecast.Left))
		}
		state := cmd.ProcessState
		rows = append(rows, fmt.Sprintf("%d MB of %s\t%.1f s\t%s\t%.1f s\t%d MiB\t%s\t%s, %d pod moves", size/1e6, strings.ToUpper(format), took.Seconds(), verdict(took < maxPlan),
			(state.UserTime()+state.SystemTime()).Seconds(), peakMemory(state)>>20, verdict(peakMemory(state) < maxMemory), forecast.Duration, forecast.PodMoves))
	}
	return table(rows)
}

// writeSnapshot writes what refit snapshot would, and returns its size.
func writeSnapshot(path, format string, o options) (size int64, err error) {
	if format != "json" && format != "yaml" {
		return 0, fmt.Errorf("-formats has %q, and takes json and yaml", format)
	}
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	w := dump.NewWriter(file, format == "json", dump.Header{Taken: epoch, ServerVersion: newKubelet})
	for object := range objects(o.nodes, o.seed) {
		if err := w.Write(object); err != nil {
			return 0, err
		}
	}
	if err := w.Close(); err != nil {
		return 0, err
	}
	return file.Seek(0, io.SeekCurrent)
}

func peakMemory(state *os.ProcessState) int64 {
	usage, _ := state.SysUsage().(*syscall.Rusage)
	if runtime.GOOS == "darwin" {
		return usage.Maxrss
	}
	return usage.Maxrss << 10
}
