// Package e2e drives the refit binary against a real control plane, and judges
// it from outside: by the machines' records, the audit log and watches.
//
// The go command does not know that these tests depend on the binary's sources,
// so run them with -count=1.
package e2e
