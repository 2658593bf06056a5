// Package audit checks a rollout from outside: by the API server's audit log,
// and by watching nodes, pods and machines. It reads nothing that Refit reports.
package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"refit.dev/refit/test/sandbox"
)

// Request is one request to the API server.
type Request struct {
	User sandbox.User
	// Verb is as in RBAC: get, list, watch, create, update, patch or delete.
	Verb string
	// Resource is empty for requests such as discovery.
	Resource, Subresource string
	Namespace, Name       string
	URI                   string
	Code                  int
	// Time is when the server received it.
	Time time.Time
	// DryRun is true if the URI asks for a dry run.
	DryRun bool
}

// Requests are in the order in which the server received them.
type Requests []Request

// Filter selects requests. Fields left empty match anything.
type Filter struct {
	Verb, Resource, Subresource, Namespace, Name string
	Code                                         int
}

// Read returns the requests that a user has made so far. The server logs a
// request as it answers, so the very last one may be missing for a moment.
func Read(c *sandbox.Cluster, user sandbox.User) (Requests, error) {
	data, err := os.ReadFile(c.AuditLog())
	if err != nil {
		return nil, err
	}
	return parse(data, user)
}

// Where returns the requests that match a filter.
func (rs Requests) Where(f Filter) Requests {
	return rs.keep(func(r *Request) bool {
		return matches(f.Verb, r.Verb) && matches(f.Resource, r.Resource) && matches(f.Subresource, r.Subresource) &&
			matches(f.Namespace, r.Namespace) && matches(f.Name, r.Name) && matches(f.Code, r.Code)
	})
}

// Writes returns the attempts to change something, refused ones included.
func (rs Requests) Writes() Requests {
	return rs.keep(func(r *Request) bool {
		return !r.DryRun && slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
	})
}

// Succeeded returns the requests that were answered with a 2xx status.
func (rs Requests) Succeeded() Requests {
	return rs.keep(func(r *Request) bool { return r.Code/100 == 2 })
}

// Evictions returns the attempts to evict a pod, refused ones included.
func (rs Requests) Evictions() Requests {
	return rs.Writes().Where(Filter{Resource: "pods", Subresource: "eviction"})
}

// Since returns the requests that were received at or after a time.
func (rs Requests) Since(t time.Time) Requests {
	return rs.keep(func(r *Request) bool { return !r.Time.Before(t) })
}

func (rs Requests) keep(wanted func(*Request) bool) Requests {
	var kept Requests
	for i := range rs {
		if wanted(&rs[i]) {
			kept = append(kept, rs[i])
		}
	}
	return kept
}

func matches[T comparable](want, got T) bool {
	var anything T
	return want == anything || want == got
}

// event is the part of an audit.k8s.io/v1 Event that matters here.
type event struct {
	AuditID                  string
	Verb                     string
	RequestURI               string
	User                     struct{ Username sandbox.User }
	ObjectRef                struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus           struct{ Code int }
	RequestReceivedTimestamp time.Time
}

func parse(data []byte, user sandbox.User) (Requests, error) {
	var requests Requests
	// A watch is logged when it starts and again when it ends.
	seen := map[string]bool{}
	for line := range bytes.Lines(data) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // still being written
		}
		var e event
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("parse the audit log: %w", err)
		}
		if e.User.Username != user || seen[e.AuditID] {
			continue
		}
		seen[e.AuditID] = true
		requests = append(requests, Request{
			User: user, Verb: e.Verb, URI: e.RequestURI, Code: e.ResponseStatus.Code, Time: e.RequestReceivedTimestamp,
			Resource: e.ObjectRef.Resource, Subresource: e.ObjectRef.Subresource, Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name,
			DryRun: strings.Contains(e.RequestURI, "dryRun=All"),
		})
	}
	slices.SortStableFunc(requests, func(a, b Request) int { return a.Time.Compare(b.Time) })
	return requests, nil
}
