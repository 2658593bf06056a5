// Package view is what commands show: one model for each, printed as text, JSON or YAML.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
)

// Status is the answer of "refit status".
type Status struct {
	// Engine is nil if none is running.
	Engine   *kube.Holder `json:"engine"`
	Rollouts []Rollout    `json:"rollouts"`
}

// Rollout is one rollout as the last engine left it, with the steering that is stored on it.
type Rollout struct {
	Name string `json:"name"`
	Goal
	Paused  bool `json:"paused"`
	Aborted bool `json:"aborted"`
	// RolledBack means that its target is refused.
	RolledBack bool `json:"rolledBack"`
	// Stages is how many its spec has.
	Stages int `json:"stages,omitempty"`
	// Deleting means that it was deleted, and its temporary changes are not undone yet.
	Deleting bool `json:"deleting"`
	api.NodeRolloutStatus
	// done means that it is complete, and that nothing has been asked of it since.
	done bool
}

// NewRollout describes a rollout.
func NewRollout(r *fleet.Rollout) Rollout {
	return Rollout{
		Name: r.Name, Goal: newGoal(r.Target), Paused: r.Paused(), Aborted: r.Aborted(), RolledBack: r.Rollback() != "",
		Stages: len(r.Spec.Stages), Deleting: r.Deleting(), NodeRolloutStatus: r.Status,
		done: r.Status.Phase == api.RolloutComplete && r.Status.ObservedGeneration == r.Generation && r.Rollback() == "" && !r.Deleting(),
	}
}

// Text is the status for a terminal.
func (s Status) Text(now time.Time) string {
	var p page
	for _, r := range s.Rollouts {
		r.write(&p, now)
		p.line(0, "")
	}
	for _, line := range s.footer() {
		p.line(0, "%s", line)
	}
	return p.String()
}

// Notice says why nothing can move, or returns "".
func (s Status) Notice() string {
	open := slices.DeleteFunc(slices.Clone(s.Rollouts), func(r Rollout) bool { return r.done })
	switch {
	case len(s.Rollouts) == 0:
		return "There are no rollouts."
	case s.Engine == nil && len(open) == 0:
		return "No engine is running."
	}
	return unattended(s.Engine, open...)
}

// Unattended says that no engine would act on a word that was just stored on the rollouts, or returns "".
func (s Status) Unattended() string { return unattended(s.Engine, s.Rollouts...) }

func (s Status) footer() (lines []string) {
	if s.Engine != nil && len(s.Rollouts) > 0 {
		lines = append(lines, fmt.Sprintf("Engine: refit %s (%s)", s.Engine.Command, s.Engine.Identity))
	}
	if notice := s.Notice(); notice != "" {
		lines = append(lines, notice)
	}
	return lines
}

// Since returns lines for a log: the rollouts whose phase has changed, and another engine.
func (s Status) Since(before Status, now time.Time) string {
	var p page
	stamp := now.Format(time.TimeOnly)
	for _, r := range s.Rollouts {
		if slices.ContainsFunc(before.Rollouts, func(old Rollout) bool { return old.Name == r.Name && old.state() == r.state() }) {
			continue
		}
		p.line(0, "%s  %s  %s (%s)", stamp, r.Name, r.state(), counts(r.Nodes))
		if r.Phase != api.RolloutProgressing && len(r.Waits) > 0 {
			p.wait(5, r.Waits[0].Wait)
		}
	}
	if footer := s.footer(); !slices.Equal(footer, before.footer()) {
		for _, line := range footer {
			p.line(0, "%s  %s", stamp, line)
		}
	}
	return p.String()
}

// Text is the rollout for a terminal.
func (r Rollout) Text(now time.Time) string {
	var p page
	r.write(&p, now)
	return p.String()
}

// state is the phase, with the steering that no engine has answered yet.
func (r Rollout) state() string {
	phase := string(cmp.Or(r.Phase, "Not started"))
	switch {
	case r.Deleting:
		return "being deleted"
	case r.Aborted && r.Phase != api.RolloutAborted:
		phase += " (aborted)"
	case r.RolledBack && r.Phase != api.RolloutRolledBack:
		phase += " (rolling back)"
	case r.Paused && r.Phase != api.RolloutPaused:
		phase += " (paused)"
	}
	return phase
}

func (r Rollout) write(p *page, now time.Time) {
	p.line(0, "%s: %s", r.Name, r.state())
	if r.Deleting {
		// No engine keeps its status up to date any more.
		p.line(1, "Any engine undoes its temporary changes. If none is running, run: refit abort %s", r.Name)
		return
	}
	p.line(1, "Target: %s", r.Aim)
	if r.Phase == "" {
		return
	}
	p.line(1, "Nodes:  %s", counts(r.Nodes))
	p.line(1, "Slots:  %d unavailable, maxUnavailable is %d", r.Nodes.Unavailable, r.MaxUnavailable)
	if r.MaxSurge > 0 || r.Nodes.Surge > 0 {
		p.line(1, "Surge:  %d new machines, maxSurge is %d", r.Nodes.Surge, r.MaxSurge)
	}
	if f := r.Forecast; f != nil {
		p.line(1, "Finish: %s", finish(f, now, when))
		if f.Bottleneck != "" {
			p.line(1, "Pace:   %s", f.Bottleneck)
		}
	}
	if d := r.DeadTime; d != nil {
		p.line(1, "Dead time: median %s, 99th percentile %s, of %d restarts", length(d.Median.Seconds()), length(d.P99.Seconds()), d.Nodes)
	}
	r.writeSteering(p, now)
	for _, n := range r.Active {
		p.line(1, "%s: %s for %s", n.Name, n.Phase, duration.HumanDuration(now.Sub(n.Since.Time)))
	}
	if len(r.Waits) == 0 {
		for _, c := range r.Conditions {
			if c.Type == api.ConditionStalled && c.Message != "" {
				p.line(1, "%s: %s", c.Reason, c.Message)
			}
		}
	}
	for _, g := range r.Waits {
		p.group(1, "", g)
	}
	for _, g := range r.Warnings {
		p.group(1, "Warning, ", g)
	}
}

func finish(f *api.Forecast, now time.Time, at timeFormat) string {
	text := "about " + at(f.Finish.Time, now)
	if f.Left > 0 {
		text += ", with " + plural(int(f.Left), "node") + " left outdated"
	}
	return text
}

func counts(c api.NodeCounts) string {
	parts := []string{fmt.Sprintf("%d of %d current", c.Current, c.Total)}
	add := func(n int32, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	add(c.Upgrading, "upgrading")
	add(c.Outdated, "outdated")
	add(c.Held, "held")
	add(c.Failed, "failed")
	add(c.Unknown, "of unknown version")
	return strings.Join(parts, ", ")
}
