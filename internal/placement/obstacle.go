package placement

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"refit.dev/refit/internal/fleet"
)

// A detail gives at most maxCauses causes, and cuts the names in them.
const (
	maxCauses     = 4
	maxNameLength = 80
)

// cause is a kind of obstacle. Details list them in this order, which begins
// with what an operator can most readily change.
type cause uint8

const (
	byNothing cause = iota
	byResource
	byCordon
	byOutage
	byPort
	bySpread
	byAntiAffinity
	byAffinity
	byTaint
	byVolume
	byLabel
	bySelector
)

// wording describes one node and several. The obstacle's name follows the rest.
var wording = [...]struct{ one, many, rest string }{
	byResource:     {"lacks", "lack", " "},
	byCordon:       {"is", "are", " cordoned"},
	byOutage:       {"is", "are", " not ready or being deleted"},
	byPort:         {"has", "have", " its host port in use"},
	bySpread:       {"breaks", "break", " its spread over "},
	byAntiAffinity: {"breaks", "break", " pod anti-affinity"},
	byAffinity:     {"fails", "fail", " its pod affinity"},
	byTaint:        {"has", "have", " the taint "},
	byVolume:       {"cannot", "cannot", " reach the volume of its claim "},
	byLabel:        {"lacks", "lack", " the label "},
	bySelector:     {"fails", "fail", " its node selector or affinity"},
}

// obstacle is what keeps a pod off a node. The zero value is none.
type obstacle struct {
	cause cause
	// name is the resource, taint, claim or label, where the cause has one.
	name string
}

func (o obstacle) blocks() bool { return o.cause != byNothing }

// phrase completes a sentence whose subject is this many nodes.
func (o obstacle) phrase(nodes int) string {
	w := wording[o.cause]
	verb := w.many
	if nodes == 1 {
		verb = w.one
	}
	return verb + w.rest + fleet.Text(o.name, maxNameLength)
}

// explain counts the obstacles on all nodes but the pod's own.
func (m *Model) explain(own *node, check func(*node) obstacle) string {
	nodes := map[obstacle]int{}
	for i := range m.nodes {
		if n := &m.nodes[i]; n != own {
			nodes[check(n)]++
		}
	}
	delete(nodes, obstacle{})
	if len(nodes) == 0 {
		return "there is no other node"
	}
	var parts []string
	for _, o := range slices.SortedFunc(maps.Keys(nodes), compareObstacles) {
		parts = append(parts, strconv.Itoa(nodes[o])+" "+o.phrase(nodes[o]))
	}
	if len(parts) > maxCauses {
		parts = append(parts[:maxCauses], "and more")
	}
	return strings.Join(parts, ", ")
}

func compareObstacles(a, b obstacle) int {
	return cmp.Or(cmp.Compare(a.cause, b.cause), cmp.Compare(a.name, b.name))
}
