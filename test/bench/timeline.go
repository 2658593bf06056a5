package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// turn is what happened to one node. A zero time means never.
type turn struct {
	cordon, lastEviction, restart, back, uncordon time.Time
	moves                                         int
}

// turns also returns the nodes that were cordoned, in that order.
func (r *result) turns() (turns map[string]*turn, order []string) {
	turns = map[string]*turn{}
	for _, change := range r.report.Nodes {
		if turns[change.Node] == nil {
			turns[change.Node] = &turn{}
		}
		switch t := turns[change.Node]; {
		case change.Cordoned && t.cordon.IsZero():
			t.cordon = change.Time
			order = append(order, change.Node)
		case change.Cordoned:
			t.uncordon = time.Time{}
		case !t.cordon.IsZero() && t.uncordon.IsZero():
			t.uncordon = change.Time
		}
	}
	for _, move := range r.report.Moves {
		turns[move.Node].lastEviction = move.Time
		turns[move.Node].moves++
	}
	for i := range r.report.Restarts {
		restart := &r.report.Restarts[i]
		turns[restart.Node].restart, turns[restart.Node].back = restart.Time, restart.Back
	}
	return turns, order
}

func (r *result) timeline() string {
	at := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return fmt.Sprintf("%.2f", t.Sub(r.start).Seconds())
	}
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n\nSeconds from the start. The run ended at %.2f.\n\n", r.trial, r.took.Seconds())
	b.WriteString("| Node | Pods moved | Cordon | Last eviction | Restart | Back | Uncordon |\n| --- | ---: | ---: | ---: | ---: | ---: | ---: |\n")
	turns, order := r.turns()
	for _, node := range order {
		t := turns[node]
		fmt.Fprintf(&b, "| %s | %d | %s | %s | %s | %s | %s |\n", node, t.moves, at(t.cordon), at(t.lastEviction), at(t.restart), at(t.back), at(t.uncordon))
	}
	return b.String()
}

// requestCounts lists the kinds of API request, the most frequent first.
func (r *result) requestCounts() string {
	counts := map[string]int{}
	for i := range r.requests {
		request := &r.requests[i]
		resource := cmp.Or(strings.Trim(request.Resource+"/"+request.Subresource, "/"), "(discovery)")
		counts[fmt.Sprintf("%s %s | %d", request.Verb, resource, request.Code)]++
	}
	var b strings.Builder
	b.WriteString("| Request | Status | Count |\n| --- | ---: | ---: |\n")
	for _, kind := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		fmt.Fprintf(&b, "| %s | %d |\n", kind, counts[kind])
	}
	return b.String()
}
