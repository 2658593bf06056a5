// Package clusterapi tests the provider ClusterAPI against Cluster API's own controllers
// and webhooks, with an infrastructure provider that starts the sandbox's machines.
// The tests need the build tag providers.
package clusterapi
