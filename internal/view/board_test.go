package view

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

var night = time.Date(2027, 3, 9, 2, 0, 0, 0, time.UTC)

// hugePool is a rollout of 5,000 nodes with 500 under way, of which 300 wait for one budget.
func hugePool(version string) (*fleet.Fleet, *fleet.Rollout) {
	f := fleet.New()
	r := fleet.NewRollout(&api.NodeRollout{
		ObjectMeta: metav1.ObjectMeta{Name: "workers", UID: "w"},
		Spec:       api.NodeRolloutSpec{Target: api.Target{Versions: api.Versions{Version: version}}},
		Status: api.NodeRolloutStatus{
			Phase: api.RolloutProgressing, Nodes: api.NodeCounts{Total: 5000, Current: 1250, Upgrading: 500, Outdated: 3249, Failed: 1},
			Forecast: &api.Forecast{Finish: metav1.NewTime(night.Add(95 * time.Minute)), Bottleneck: "poddisruptionbudget shop/db"},
			Waits: []api.WaitGroup{
				{Wait: api.Wait{Reason: api.ReasonNoSlot, Message: "no slot is free in workers: maxUnavailable is 500 of 5000", Remedy: "Raise it."}, Count: 3249, Nodes: []string{"x"}},
			},
		},
	})
	for i := range 500 {
		node := fmt.Sprintf("ip-10-0-113-%d.eu-central-1.compute.internal.example-%d", i, i)
		u := &api.NodeUpgrade{Spec: api.NodeUpgradeSpec{RolloutUID: "w", Node: node, NodeUID: types.UID(node)}}
		u.Status.Phase = api.UpgradeRestarting
		if i >= 200 {
			u.Status.Phase = api.UpgradeDraining
			u.Status.Cause = &api.Wait{
				Reason: api.ReasonBudgetExhausted, Object: "poddisruptionbudget shop/db",
				Message: fmt.Sprintf("poddisruptionbudget shop/db keeps pod shop/db-%d for now: it needs 2 ready pods and has 2 of 3", i),
			}
		}
		u.Status.Timeline = []api.PhaseTime{{Phase: u.Status.Phase, At: metav1.NewMicroTime(night.Add(-time.Duration(i) * time.Second))}}
		f.Upgrades[node] = u
	}
	return f, r
}

func TestBoardAnswersAtEightyColumnsAndFiveThousandNodes(t *testing.T) {
	board := Board{Panels: []Panel{NewPanel(hugePool("2"))}}
	text := strings.Join(board.Lines(Frame{Columns: 79, Rows: 22}, night), "\n")
	t.Log("\n" + text)
	for _, want := range []string{
		"workers  Progressing", " 25%", "1250 of 5000 current, 500 upgrading", "1 failed", "about 03:35 UTC (in 95m)",
		"ample-499  Draining 8m19s", "200 Restarting", "300 nodes, BudgetExhausted", "3249 nodes, NoSlot",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("it lacks %q", want)
		}
	}
}

func TestBoardFitsEveryFrameAndKeepsTextAsText(t *testing.T) {
	panel := NewPanel(hugePool("\x1b]0;owned\a\x1b[2J\r\n版本版本版本\u202e" + strings.Repeat("long", 40)))
	for _, panels := range [][]Panel{{panel}, {panel, panel, panel, panel, panel, panel}} {
		for _, columns := range []int{1, 12, 39, 79, 200} {
			for _, rows := range []int{1, 4, 10, 22, 60} {
				board := Board{Panels: panels, Notice: "a\x1b[1Anotice"}
				plain := board.Lines(Frame{Columns: columns, Rows: rows}, night)
				coloured := board.Lines(Frame{Columns: columns, Rows: rows, Colour: true}, night)
				if len(plain) > rows || len(plain) != len(coloured) {
					t.Fatalf("%d plain and %d coloured lines in %d rows", len(plain), len(coloured), rows)
				}
				for i, line := range plain {
					if ansi.StringWidth(line) > columns || strings.ContainsAny(line, "\x1b\a\r\n\u202e") {
						t.Fatalf("in %d columns: %q", columns, line)
					}
					if stripped := strings.TrimRight(ansi.Strip(coloured[i]), " "); stripped != line {
						t.Fatalf("colour changes %q into %q", line, stripped)
					}
				}
			}
		}
	}
}

func TestALogHearsOfARolloutThatIsSilent(t *testing.T) {
	f, r := hugePool("2")
	progress := NewProgress(f, false)
	progress.News(f, r, night)
	if news := progress.News(f, r, night.Add(longSilence-time.Second)); news != "" {
		t.Errorf("nothing has changed, and it says %q", news)
	}
	if news := progress.News(f, r, night.Add(longSilence)); !strings.Contains(news, "still Progressing (1250 of 5000 current") {
		t.Errorf("it says %q", news)
	}
}

func TestCausesWithoutAnObjectStayApart(t *testing.T) {
	hold := func(node, message string) api.WaitGroup {
		return api.WaitGroup{Wait: api.Wait{Reason: api.ReasonHeld, Message: message}, Count: 1, Nodes: []string{node}}
	}
	if got := causes([]api.WaitGroup{hold("a", "disk"), hold("b", "audit"), hold("c", "disk")}, nil); len(got) != 2 || got[0].Count != 2 || got[1].Message != "audit" {
		t.Errorf("got %+v", got)
	}
}
