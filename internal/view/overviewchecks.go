package view

import "refit.dev/refit/internal/preflight"

// Checks is a report of the preflight checks, cut down to what a page can show.
type Checks struct {
	Summary string        `json:"summary"`
	Kinds   []FindingKind `json:"kinds"`
}

// FindingKind is the first few findings with one id and severity.
type FindingKind struct {
	Findings []ShownFinding `json:"findings"`
	Count    int            `json:"count"`
}

// ShownFinding is a finding with a sample of its nodes.
type ShownFinding struct {
	preflight.Finding
	NodeCount int `json:"nodeCount"`
}

// NewChecks describes a report.
func NewChecks(r preflight.Report) *Checks {
	c := &Checks{Summary: summary(r), Kinds: []FindingKind{}}
	for _, group := range byKind(r.Findings) {
		kind := FindingKind{Count: len(group)}
		for _, f := range group[:min(len(group), perKind[group[0].Severity])] {
			shown := ShownFinding{Finding: f, NodeCount: len(f.Nodes)}
			shown.Nodes = f.Nodes[:min(len(f.Nodes), maxNamed)]
			kind.Findings = append(kind.Findings, shown)
		}
		c.Kinds = append(c.Kinds, kind)
	}
	return c
}
