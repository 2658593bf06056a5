// Package prometheus tests PromQL gates against a real Prometheus. Its tests need the build tag providers.
package prometheus
