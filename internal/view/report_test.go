package view_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdownhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/view"
)

func second(n int) metav1.MicroTime {
	return metav1.NewMicroTime(time.Date(2030, 1, 1, 0, 0, n, 0, time.UTC))
}

func span(seconds int) metav1.Duration {
	return metav1.Duration{Duration: time.Duration(seconds) * time.Second}
}

// recordOf drains for so long from a time on, and restarts for 20 s.
func recordOf(node, round string, from, drain int, end api.UpgradePhase) *api.NodeUpgrade {
	return &api.NodeUpgrade{
		ObjectMeta: metav1.ObjectMeta{Name: node + round},
		Spec:       api.NodeUpgradeSpec{Rollout: "workers", Node: node, NodeUID: "uid", Attempt: 1, Target: api.Facts{Versions: api.Versions{Version: "2"}}},
		Status: api.NodeUpgradeStatus{
			Phase: end, Round: round, PodMoves: 3, DeadTime: new(span(drain / 2)),
			Waits: []api.WaitCost{{Reason: api.ReasonBudgetExhausted, Object: "budget shop/db", Time: span(drain - 2)}},
			Timeline: []api.PhaseTime{
				{Phase: api.UpgradeDraining, At: second(from)}, {Phase: api.UpgradeRestarting, At: second(from + drain)}, {Phase: end, At: second(from + drain + 20)},
			},
		},
	}
}

func twoRounds() view.History {
	r := &api.NodeRollout{Status: api.NodeRolloutStatus{History: []api.RoundRecord{
		{ID: "old", Phase: api.RolloutComplete, Started: second(0), Counted: second(40), Closed: true},
		{ID: "new", Phase: api.RolloutHalted, Started: second(100), Counted: second(400), Idle: true, Approvals: []api.Approved{{Stage: 1, Token: "t", User: "ops"}}, Waits: []api.WaitCost{
			{Reason: api.ReasonHeld, Time: span(300), Nodes: 1}, {Reason: api.ReasonHalted, Time: span(10), Idle: span(10), Nodes: 5, Open: true},
		}},
	}}}
	return view.History{Name: "workers", Rollout: fleet.NewRollout(r), Now: second(460).Time, Upgrades: []*api.NodeUpgrade{
		recordOf("c", "new", 300, 60, api.UpgradeFailed), recordOf("a", "old", 5, 10, api.UpgradeSucceeded),
		recordOf("a", "new", 100, 10, api.UpgradeSucceeded), recordOf("b", "new", 200, 30, api.UpgradeSucceeded),
	}}
}

func reportOn(t *testing.T, h view.History, round string) view.Report {
	t.Helper()
	r, err := h.Report(round)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAReportAddsUpOneRound(t *testing.T) {
	h := twoRounds()
	r := reportOn(t, h, "")
	if r.ID != "new" || r.DurationSeconds != 360 || r.PodMoves != 9 || r.Outcomes != (view.Outcomes{Succeeded: 2, Failed: 1}) || len(r.Failures) != 1 || r.DeadTime.MedianSeconds != 15 {
		t.Errorf("the report is %+v", r)
	}
	if attempts, err := json.Marshal(r.Attempts); err != nil || !bytes.Contains(attempts, []byte(`"deadTimeSeconds":15`)) {
		t.Errorf("the attempts are %s (%v)", attempts, err)
	}
	if want := (view.StepTime{Phase: api.UpgradeDraining, Spread: view.Spread{Count: 3, TotalSeconds: 100, MedianSeconds: 30, MaxSeconds: 60, MaxNode: "c"}}); r.Steps[0] != want {
		t.Errorf("the steps are %+v", r.Steps)
	}
	// The halt has gone on for a minute since it was last counted, and unlike the longer hold it has stopped everything.
	if w := r.PoolWaits[0]; w.Reason != api.ReasonHalted || w.IdleSeconds != 70 || len(r.NodeWaits) != 1 || r.NodeWaits[0].TotalSeconds != 94 {
		t.Errorf("the waits are %+v and %+v", r.PoolWaits, r.NodeWaits)
	}
	for _, which := range []string{"old", view.PreviousRound} {
		if r := reportOn(t, h, which); r.ID != "old" || r.DurationSeconds != 40 || r.PodMoves != 3 || r.OtherRounds[0].ID != "new" {
			t.Errorf("%s is %+v", which, r)
		}
	}
	if _, err := h.Report("none"); err == nil || !strings.Contains(err.Error(), "new, old") {
		t.Errorf("an unknown round gives %v", err)
	}
	h.Rollout = nil
	if r := reportOn(t, h, ""); !r.Deleted || r.ID != "new" || r.DurationSeconds != 280 || r.PodMoves != 9 {
		t.Errorf("without the rollout, the report is %+v", r)
	}
	if _, err := (view.History{}).Report(""); !errors.Is(err, view.ErrNoRounds) {
		t.Errorf("no history gives %v", err)
	}
}

// withText reports on a history that has this text wherever the cluster can put any.
func withText(t *testing.T, text string) view.Report {
	t.Helper()
	h := twoRounds()
	u, round := h.Upgrades[0], &h.Rollout.Status.History[1]
	u.Spec.Node, u.Spec.Target.Version, u.Status.Waits[0].Object, round.Approvals[0].User, round.Waits[0].Object = text, text, text, text, text
	u.Status.Cause, u.Status.LastStep = &api.Wait{Reason: api.Reason(text), Message: text}, &api.StepResult{Step: api.Step(text), Output: text}
	return reportOn(t, h, "")
}

// parsed returns a page's elements and attributes by number, and its text. How text is quoted is left out.
func parsed(t *testing.T, page []byte) (shape map[string]int, text string) {
	t.Helper()
	root, err := html.Parse(bytes.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	shape = map[string]int{}
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			text += n.Data
		} else if n.Data != "code" {
			shape[n.Data]++
		}
		for _, a := range n.Attr {
			shape[n.Data+" "+a.Key]++
		}
	}
	return shape, text
}

func TestHostileTextStaysText(t *testing.T) {
	pages := map[string]func(view.Report) ([]byte, error){
		"html": view.Report.Page,
		"markdown": func(r view.Report) ([]byte, error) {
			var page bytes.Buffer
			err := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markdownhtml.WithUnsafe())).Convert([]byte(r.Markdown()), &page)
			return page.Bytes(), err
		},
	}
	for _, text := range []string{
		`"><script>alert(1)</script><img src=x onerror=alert(1)>`, "</pre></title><!--", "&lt;b&gt;",
		"[link](https://example.test) ![](x)", "https://example.test", "www.example.test", "ops@example.test", "**bold** _a_ ~~b~~",
		"`", "`` <b>", "x\n```\n<b>\n````\n# title", `a | b \| <b> \\| <i>`, "- item", "1. item", "> quote", "---", `\`,
		"\x1b[2J\x1b]0;title\a\r\u009b31m\u202e",
	} {
		r := withText(t, text)
		for _, out := range []string{r.Text(), r.Markdown()} {
			if strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
				t.Errorf("%q leaves a control character in %q", text, out)
			}
		}
		for format, render := range pages {
			plain, err1 := render(withText(t, "plain"))
			page, err2 := render(r)
			if err := errors.Join(err1, err2); err != nil {
				t.Fatal(err)
			}
			want, _ := parsed(t, plain)
			shape, shown := parsed(t, page)
			if !maps.Equal(shape, want) || !strings.Contains(shown, fleet.Text(text, 100)) || slices.Contains(page, 0x1b) {
				t.Errorf("%q changes the %s from\n%v to\n%v:\n%s", text, format, want, shape, page)
			}
		}
	}
}
