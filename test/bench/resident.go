package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/sandbox"
)

const (
	// maxMemory is the controller's target, in MiB.
	maxMemory = 300
	// After a rollout the controller gets windDown for its last writes, and is then watched for idleTime.
	windDown, idleTime = 10 * time.Second, time.Minute
)

// residence is what a controller has cost.
type residence struct {
	// peak is its largest resident set, in MiB.
	peak int
	// idleWrites are those beside its Lease, with nothing to do.
	idleWrites audit.Requests
}

// controller leaves the rollout to a controller, which then stays until observeIdle.
func (j *job) controller(ctx context.Context) error {
	kubectl, err := kubebin.Find(ctx, "kubectl")
	if err != nil {
		return err
	}
	manifest, err := j.inPlaceManifest()
	if err != nil {
		return err
	}
	j.resident = exec.CommandContext(context.WithoutCancel(ctx), j.binary, "controller", "--allow-local-commands")
	j.resident.Env, j.resident.Stdout, j.resident.Stderr = j.env, j.output, j.output
	j.resident.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := j.resident.Start(); err != nil {
		j.resident = nil
		return err
	}
	admin := &job{binary: kubectl, env: j.cluster.Env(sandbox.Admin), output: j.output}
	for _, args := range [][]string{
		{"wait", "--for=create", "crd/noderollouts.refit.dev"},
		{"wait", "--for=condition=Established", "crd/noderollouts.refit.dev"},
		{"apply", "-f", manifest},
		{"wait", "--for=condition=Ready", "--timeout=-1s", "noderollout/" + poolName},
	} {
		if err := admin.run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// observeIdle watches the controller with nothing to do, and stops it.
func (j *job) observeIdle(ctx context.Context) (r *residence, err error) {
	defer func() { err = errors.Join(err, j.resident.Process.Signal(syscall.SIGTERM), j.resident.Wait()) }()
	idle := time.Now().Add(windDown)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(windDown + idleTime):
	}
	requests, err := audit.Read(j.cluster, sandbox.Refit)
	if err != nil {
		return nil, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", j.resident.Process.Pid))
	if err != nil {
		return nil, err
	}
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if peak == nil {
		return nil, errors.New("the controller has ended")
	}
	kiB, err := strconv.Atoi(string(peak[1]))
	return &residence{
		peak:       kiB / 1024,
		idleWrites: slices.DeleteFunc(requests.Since(idle).Writes(), func(r audit.Request) bool { return r.Resource == "leases" }),
	}, err
}
