package main

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"refit.dev/refit/test/audit"
)

func TestFloors(t *testing.T) {
	for name, want := range map[string]time.Duration{
		"stateless": 63 * time.Second, // ten rounds of 6 s, and 3 s more of staging
		"mixed":     52 * time.Second, // four pods of 13 s, one at a time
		"large":     63 * time.Second,
		"replace":   90 * time.Second, // ten rounds of 9 s
	} {
		if got := scenarios()[name].scaled(1).floor(1); got != want {
			t.Errorf("the floor of %s is %v, want %v", name, got, want)
		}
	}
}

func TestServicesFollowTheSeed(t *testing.T) {
	for name, s := range scenarios() {
		services := s.services(1)
		if !reflect.DeepEqual(services, s.services(1)) || reflect.DeepEqual(services, s.services(2)) {
			t.Errorf("%s does not follow its seed", name)
		}
		pods := 0
		for i := range services {
			size, cpu := int(services[i].Replicas), services[i].MilliCPU
			if size < smallestService || size > s.largestService || cpu < 300 || cpu > 700 {
				t.Errorf("%s has a service of %d pods with %dm CPU", name, size, cpu)
			}
			pods += size
		}
		if pods > s.servicePods || pods <= s.servicePods-smallestService {
			t.Errorf("%s has %d pods, want about %d", name, pods, s.servicePods)
		}
	}
}

func TestTargets(t *testing.T) {
	mixed := func(runner string, seconds time.Duration, moves int, failure error) *result {
		return &result{
			trial:   trial{scenario: scenarios()["mixed"], seed: 1, runner: runners()[runner]},
			took:    seconds * time.Second,
			report:  audit.Report{Pods: 10, Moves: make([]audit.Move, moves)},
			failure: failure,
		}
	}
	replace := func(runner string, seconds time.Duration, moves, peak int) *result {
		r := mixed(runner, seconds, moves, nil)
		r.scenario, r.peak = scenarios()["replace"], peak
		return r
	}
	with := func(r *result, edit func(*result)) *result {
		edit(r)
		return r
	}
	plain, failure := mixed(plainRunner, 100, 20, nil), errors.New("exit status 1")
	for want, rs := range map[string]results{
		"time (0.600): met":                     {mixed(refitRunner, 60, 12, nil), plain},
		"time (0.610): MISSED":                  {mixed(refitRunner, 61, 12, nil), plain},
		"per pod (1.200): met":                  {mixed(refitRunner, 60, 12, nil)},
		"per pod (1.300): MISSED":               {mixed(refitRunner, 60, 13, nil)},
		"1.02 moves per pod (1.100): MISSED":    {replace(refitRunner, 60, 11, 4)},
		"at most 4 (5): MISSED":                 {replace(refitRunner, 60, 10, 5)},
		"karpenter (1.000 of its time): MISSED": {replace(refitRunner, 60, 10, 4), replace(karpenterRunner, 60, 10, 4)},
		"safe upgrade: MISSED":                  {mixed(refitRunner, 1, 0, failure), plain},
		"(837 of 836): MISSED":                  {with(mixed(refitRunner, 60, 12, nil), func(r *result) { r.requests = make(audit.Requests, 837) })},
		"MiB (300): MISSED":                     {with(mixed(controllerRunner, 60, 12, nil), func(r *result) { r.residence = &residence{peak: 300} })},
		"floor (1.346): met":                    {mixed(refitRunner, 99, 12, nil), mixed(refitRunner, 70, 12, nil), mixed(refitRunner, 60, 12, nil)},
		"floor (1.365): MISSED":                 {mixed(refitRunner, 99, 12, nil), mixed(refitRunner, 71, 12, nil), mixed(refitRunner, 60, 12, nil)},
		"floor (1.154): not judged":             {mixed(refitRunner, 60, 12, nil)},
		"no plain loop":                         {mixed(refitRunner, 60, 12, nil), mixed(plainRunner, 1200, 0, failure)},
	} {
		if got := rs.targets(); !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for arg, want := range map[string]string{
		"-workloads=huge": `unknown workload "huge"`,
		"-runners=":       `unknown runner ""`,
		"-seeds=1,x":      `seed "x"`,
		"-scale=0":        "-scale is 0",
		"mixed":           "unexpected argument",
	} {
		if _, err := parseOptions([]string{arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", arg, err, want)
		}
	}
}
