package view

import (
	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Goal is a rollout's target as it may be shown.
type Goal struct {
	// Target lacks the config, and the URL and the certificates of its list. They may hold secrets, and be long.
	Target api.Target `json:"target"`
	// Aim is the target in words, with a digest for the config.
	Aim string `json:"aim"`
}

func newGoal(target api.Target) Goal {
	aim := fleet.DescribeTarget(target)
	if target.Config = ""; target.Follow != nil {
		target.Follow = new(*target.Follow)
		target.Follow.URL, target.Follow.CABundle = "", ""
	}
	return Goal{Target: target, Aim: aim}
}
