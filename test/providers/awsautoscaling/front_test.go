//go:build providers

package awsautoscaling

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

const docsPage = "../../../docs/providers/awsautoscaling.md"

// front stands between Refit and moto. It adds the rules of AWS that moto lacks, and a test's faults.
type front struct {
	t   *testing.T
	url string
	// policy is the docs page, whose IAM policy must allow each request.
	policy string

	mu       sync.Mutex
	fault    fault
	changed  func()
	log      []request
	launches map[string]launch
}

// fault answers a request in place of AWS, which it may ask through next. It runs under the front's lock.
type fault func(r request, next func() response) response

// launch is the use of a client token.
type launch struct {
	parameters string
	answer     response
}

func newFront(t *testing.T) *front {
	policy, err := os.ReadFile(docsPage)
	if err != nil {
		t.Fatal(err)
	}
	f := &front{t: t, policy: string(policy), launches: map[string]launch{}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

// play replaces the fault. Nil ends it.
func (f *front) play(fault fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = fault
}

// on confines a fault to one action.
func on(action string, inner fault) fault {
	return func(r request, next func() response) response {
		if r.action() != action {
			return next()
		}
		return inner(r, next)
	}
}

func failWith(status int, code, message string) fault {
	return func(r request, _ func() response) response { return r.fault(status, code, message) }
}

// sent returns the requests so far with this action.
func (f *front) sent(action string) []request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.log), func(r request) bool { return r.action() != action })
}

var signedService = regexp.MustCompile(`/` + region + `/(\w+)/aws4_request`)

func (f *front) ServeHTTP(w http.ResponseWriter, from *http.Request) {
	signed := signedService.FindStringSubmatch(from.Header.Get("Authorization"))
	if err := from.ParseForm(); err != nil || signed == nil {
		http.Error(w, "not a signed query", http.StatusBadRequest)
		return
	}
	answer := f.answer(request{service: signed[1], Values: from.PostForm})
	w.WriteHeader(answer.status)
	// A client that has crashed does not read it.
	_, _ = io.WriteString(w, answer.body)
}

func (f *front) answer(r request) response {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.log = append(f.log, request{service: r.service, Values: maps.Clone(r.Values)})
	// The policy has neither SetDesiredCapacity nor DetachInstances.
	if action := r.service + ":" + r.action(); !strings.Contains(f.policy, `"`+action+`"`) || r.Has("DesiredCapacity") {
		f.t.Errorf("Refit has sent %s, which the docs rule out: %v", action, r.Values)
		return r.fault(http.StatusForbidden, "AccessDenied", action)
	}
	if f.fault != nil {
		return f.fault(r, func() response { return f.aws(r) })
	}
	return f.aws(r)
}

func (f *front) aws(r request) (answer response) {
	switch r.action() {
	case "RunInstances":
		answer = f.runInstances(r)
	case "AttachInstances":
		return within(r, r.Get("AutoScalingGroupName"), +1)
	case "TerminateInstances":
		answer = r.toMoto()
	case "TerminateInstanceInAutoScalingGroup":
		answer = terminateMember(r)
	default:
		return r.toMoto()
	}
	if f.changed != nil {
		f.changed()
	}
	return answer
}

// runInstances honours client tokens, which moto only stores.
func (f *front) runInstances(r request) response {
	token := r.Get("ClientToken")
	switch earlier, used := f.launches[token]; {
	case len(token) > 64:
		return r.fault(http.StatusBadRequest, "InvalidParameterValue", "the client token is too long")
	case used && earlier.parameters != r.Encode():
		return r.fault(http.StatusBadRequest, "IdempotentParameterMismatch", "the client token was used for another request")
	case used:
		return earlier.answer
	}
	answer := r.toMoto()
	if answer.status == http.StatusOK {
		f.launches[token] = launch{parameters: r.Encode(), answer: answer}
	}
	return answer
}

// terminateMember finds the instance's group, whose minimum moto ignores.
func terminateMember(r request) response {
	var result struct {
		Group string `xml:"DescribeAutoScalingInstancesResult>AutoScalingInstances>member>AutoScalingGroupName"`
	}
	if err := ask(&result, serviceScaling, "DescribeAutoScalingInstances", "InstanceIds.member.1="+r.Get("InstanceId")); err != nil || result.Group == "" {
		return r.fault(http.StatusBadRequest, "ValidationError", "no group has the instance")
	}
	if r.Get("ShouldDecrementDesiredCapacity") != "true" {
		return r.toMoto()
	}
	return within(r, result.Group, -1)
}

// within passes on a request that changes a group's desired capacity, if that stays within the group's limits.
func within(r request, name string, by int) response {
	g, err := readGroup(name)
	if size := g.DesiredCapacity + by; err != nil || size < g.MinSize || size > g.MaxSize {
		return r.fault(http.StatusBadRequest, "ValidationError", fmt.Sprintf("a desired capacity of %d is not between %d and %d", size, g.MinSize, g.MaxSize))
	}
	return r.toMoto()
}

// changesSomething tells the fuse which requests count. It leaves the body to be read again.
func changesSomething(r *http.Request) bool {
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	values, _ := url.ParseQuery(string(body))
	return err != nil || request{Values: values}.changes()
}
