// Package placement holds the test that compares Refit's placement model with
// the real kube-scheduler on seeded random clusters.
package placement
