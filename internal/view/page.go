package view

import (
	"fmt"
	"math"
	"strings"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// page builds text for a terminal. Whatever goes into a line stays text: anyone
// who can write to the cluster can choose it.
type page struct{ strings.Builder }

func (p *page) line(indent int, format string, args ...any) {
	p.WriteString(strings.Repeat("  ", indent) + fleet.Text(fmt.Sprintf(format, args...), math.MaxInt) + "\n")
}

func (p *page) wait(indent int, w api.Wait) {
	p.line(indent, "%s: %s", w.Reason, w.Message)
	if w.Remedy != "" {
		p.line(indent+1, "%s", w.Remedy)
	}
}

func (p *page) group(indent int, prefix string, g api.WaitGroup) {
	if g.Count > 0 {
		nodes := strings.Join(g.Nodes, ", ")
		if more := int(g.Count) - len(g.Nodes); more > 0 {
			nodes += fmt.Sprintf(" and %d more", more)
		}
		p.line(indent, "%s%s:", prefix, nodes)
		indent++
	}
	p.wait(indent, g.Wait)
}

func (p *page) output(indent int, step *api.StepResult) {
	if step == nil || step.Output == "" {
		return
	}
	p.line(indent, "The end of the %s step's output:", step.Step)
	for line := range strings.Lines(step.Output) {
		p.line(indent+1, "| %s", strings.TrimSuffix(line, "\n"))
	}
}
