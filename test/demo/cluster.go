package main

import (
	"context"
	"time"

	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

const (
	pool, target          = "workers", "v1.34.3"
	stageTime, rebootTime = 4 * time.Second, 6 * time.Second
)

// populate adds nodes and workloads, and returns the path of a rollout for them.
// The timings make that rollout last about a minute.
func populate(ctx context.Context, c *sandbox.Cluster) (string, error) {
	labels := map[string]string{"pool": pool}
	nodes := sandbox.Pool(9, sandbox.NodeSpec{
		Name:             "worker",
		Labels:           labels,
		Version:          "v1.33.4",
		VersionIsKubelet: true,
		StageTime:        stageTime,
		RebootTime:       rebootTime,
	}, "a", "b", "c")
	if _, err := c.AddNodes(ctx, nodes...); err != nil {
		return "", err
	}
	var (
		web      = workload.App{Name: "web", Replicas: 12, MilliCPU: 500, Start: 2 * time.Second, Stop: time.Second}
		api      = workload.App{Name: "api", Replicas: 6, MilliCPU: 1000, Start: 3 * time.Second, Stop: 2 * time.Second}
		database = workload.App{Name: "database", Replicas: 3, MilliCPU: 2000, Start: 8 * time.Second, Stop: 2 * time.Second, OnePerNode: true}
		logs     = workload.App{Name: "logs", MilliCPU: 100, Start: time.Second}
	)
	if err := workload.Run(ctx, c,
		web.Deployment(), web.MaxUnavailable("25%"),
		api.Deployment(), api.MinAvailable("5"),
		database.StatefulSet(), database.MaxUnavailable("1"),
		logs.DaemonSet(),
	); err != nil {
		return "", err
	}
	return c.WriteRollout(sandbox.Rollout{Name: pool, NodeLabels: labels, Version: target, MaxUnavailable: 2})
}
