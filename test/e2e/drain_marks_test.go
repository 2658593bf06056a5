package e2e

import (
	"slices"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

const (
	drainSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	drainClusterAPI  = "cluster.x-k8s.io/drain"
)

func TestDrainMarksThatProtectOrFreeAPod(t *testing.T) {
	t.Parallel()
	c := drainCluster(t, "do-not-disrupt", "not-safe", "free", "skip")
	annotated := func(name, key, value string) workload.App {
		return workload.App{Name: name, Annotations: map[string]string{key: value}}
	}
	protected := map[string]workload.App{
		"do-not-disrupt": annotated("karpenter", annotationDoNotDisrupt, "true"),
		"not-safe":       annotated("autoscaler", drainSafeToEvict, "false"),
	}
	for node, app := range protected {
		c.drainPlace(node, app.Deployment())
	}
	safe := annotated("safe", drainSafeToEvict, "true")
	safe.Mutate = drainScratch
	c.drainPlace("free", safe.Pod(),
		annotated("expired", annotationDoNotDisrupt, "1ms").Deployment(), annotated("unprotected", annotationDoNotDisrupt, "false").Deployment())
	skipped := workload.App{Name: "skipped", Labels: map[string]string{drainClusterAPI: "skip"}}
	c.drainPlace("skip", skipped.Pod())
	c.startJudge()

	// Force passes over budgets, not over these marks.
	c.apply(c.rolloutFile(drainWith(api.Drain{OnEmptyDir: api.RiskWait, OnTimeout: api.TimeoutForce})), "--wait", "1s").wantExit(3)
	c.awaitWhy("do-not-disrupt", api.ReasonPodProtected, "default/karpenter", annotationDoNotDisrupt+"=true")
	c.awaitWhy("not-safe", api.ReasonPodProtected, "default/autoscaler", drainSafeToEvict+"=false")
	c.wantUntouched("do-not-disrupt", "not-safe")
	c.drainWantDone("free")
	c.drainWantNoEvictions(skipped)
	if restarts := c.Machine("skip").Restarts(); len(restarts) != 1 || !slices.Equal(restarts[0].Undrained(), []string{"default/skipped"}) {
		t.Errorf("the node of the skipped pod has the restarts %+v, want one, with that pod", restarts)
	}
}

func TestDrainMarksThatEndByThemselves(t *testing.T) {
	t.Parallel()
	c := drainCluster(t, "on-completion", "wait-completed", "duration")
	jobs := map[string]workload.App{
		"on-completion":  {Name: "autoscaler", Annotations: map[string]string{drainSafeToEvict: "on-completion"}},
		"wait-completed": {Name: "cluster-api", Labels: map[string]string{drainClusterAPI: "wait-completed"}},
	}
	for node, job := range jobs {
		c.drainPlace(node, job.Job(time.Hour))
	}
	timed := workload.App{Name: "timed", Annotations: map[string]string{annotationDoNotDisrupt: "1h"}}
	c.drainPlace("duration", timed.Deployment())
	pod := c.drainPod(timed)
	c.startJudge()

	run := c.startApply(c.rolloutFile(atOnce(3)), "--wait", "1s")
	c.awaitWhy("duration", api.ReasonPodProtected, pod.Name, "until "+pod.Status.StartTime.Add(time.Hour).UTC().Format(time.RFC3339))
	for node, job := range jobs {
		c.drainAwaitCordon(node)
		c.awaitWhy(node, api.ReasonPodCompleting, "default/"+job.Name, node)
	}
	c.drainWantWaiting("on-completion", "wait-completed")
	for node, job := range jobs {
		c.drainAnnotate(c.drainPod(job), sandbox.RunForAnnotation, "0s")
		c.awaitUpgraded(node)
		c.drainWantNoEvictions(job)
	}
	c.wantUntouched("duration")

	protection := (time.Since(pod.Status.StartTime.Time) + drainPause).Round(time.Second)
	c.drainAnnotate(pod, annotationDoNotDisrupt, protection.String())
	run.wantExit(0)
	if slices.ContainsFunc(c.drainEvictions(timed), func(r audit.Request) bool { return r.Time.Before(pod.Status.StartTime.Add(protection)) }) {
		t.Errorf("%s was evicted within %s of its start", pod.Name, protection)
	}
	c.drainWantDone("on-completion", "wait-completed", "duration")
}
