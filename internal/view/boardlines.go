package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	api "refit.dev/refit/api/v1alpha1"
)

// detail is how much of a panel is drawn: so many nodes and causes, and so many lines for a message.
type detail struct{ nodes, causes, lines int }

// details lists them from the fullest to the barest.
func details(rows int) []detail {
	var all []detail
	for nodes := rows; nodes >= 6; nodes-- {
		all = append(all, detail{nodes: nodes, causes: 5, lines: 3})
	}
	return append(all, detail{6, 3, 2}, detail{4, 2, 2}, detail{2, 2, 1}, detail{0, 1, 1}, detail{})
}

// Lines draws the board with as much detail as fits the frame.
func (b Board) Lines(frame Frame, now time.Time) []string {
	// Those that need a look come first, in case the rest must be cut.
	panels := slices.Clone(b.Panels)
	slices.SortStableFunc(panels, func(a, b Panel) int { return cmp.Compare(a.calm(), b.calm()) })
	draw := func(d detail) *canvas {
		c := &canvas{Frame: frame}
		if b.Notice != "" {
			c.paragraph(tonePlain.of(""), toneWary.of(b.Notice), 3)
		}
		for _, p := range panels {
			p.draw(c, d, now)
		}
		return c
	}
	choices := details(frame.Rows)
	if i := sort.Search(len(choices), func(i int) bool { return len(draw(choices[i]).lines) <= frame.Rows }); i < len(choices) {
		return draw(choices[i]).lines
	}
	c := draw(detail{})
	c.lines = c.lines[:max(frame.Rows-1, 0)]
	c.row(toneFaint.of("There is more. For all of it, run: refit status"))
	return c.lines
}

func (p Panel) calm() int {
	return slices.Index([]tone{toneBad, toneWary, toneBusy, toneGood}, p.tone())
}

func (p Panel) stalled() *metav1.Condition {
	if c := meta.FindStatusCondition(p.Conditions, api.ConditionStalled); c != nil && c.Status == metav1.ConditionTrue {
		return c
	}
	return nil
}

func (p Panel) tone() tone {
	switch {
	case p.Phase == api.RolloutComplete:
		return toneGood
	case p.Phase == api.RolloutHalted || p.Phase == api.RolloutBlocked || p.Nodes.Failed > 0:
		return toneBad
	case (p.Phase == api.RolloutProgressing || p.Phase == api.RolloutWaiting) && p.stalled() == nil:
		return toneBusy
	}
	return toneWary
}

func (p Panel) draw(c *canvas, d detail, now time.Time) {
	name, state := toneStrong.of(p.Name+"  "), p.tone().of(p.state())
	if d == (detail{}) || p.Phase == api.RolloutComplete {
		c.row(name, state, tonePlain.of("  "+counts(p.Nodes)))
		return
	}
	c.row(name, state, tonePlain.of("  to "+p.Aim))
	if p.Phase == "" || p.Deleting {
		return
	}
	p.drawProgress(c)
	label := func(word string) stroke { return toneFaint.of(fmt.Sprintf("  %-8s", word)) }
	stalled := p.stalled()
	if stalled != nil && p.Phase == api.RolloutProgressing {
		c.paragraph(toneBad.of("  Stalled "), tonePlain.of(stalled.Message), d.lines)
	}
	if f := p.Forecast; f != nil {
		c.paragraph(label("Finish"), tonePlain.of(finish(f, now, localTime)), 1)
		c.paragraph(label("Pace"), tonePlain.of(f.Bottleneck), d.lines)
	}
	c.paragraph(label("Stage"), tonePlain.of(p.stage(now)), 1)
	c.paragraph(label("Window"), tonePlain.of(p.window(now, localTime)), d.lines)
	if len(p.Warnings) > 0 {
		c.paragraph(toneWary.of("  Warning "), tonePlain.of(p.Warnings[0].Message), min(d.lines, 2))
	}
	p.drawBusy(c, d, now)
	p.drawCauses(c, d)
}

func (p Panel) drawProgress(c *canvas) {
	n := p.Nodes
	width, strokes := min(max(c.Columns-10, 10), 70), []stroke{tonePlain.of("  ")}
	total, used := max(int(n.Total), 1), 0
	// A part that exists gets a cell, however large the pool.
	cells := func(count int32) int { return min(int(count), 1) * max(int(count)*width/total, 1) }
	busy, failed, rest := cells(n.Upgrading), cells(n.Failed), min(cells(n.Outdated+n.Held+n.Unknown), 1)
	add := func(t tone, glyph string, count int) {
		count = max(count, 0)
		strokes, used = append(strokes, t.of(strings.Repeat(glyph, count))), used+count
	}
	add(toneGood, "█", min(cells(n.Current), width-busy-failed-rest))
	add(toneBad, "x", failed)
	add(toneBusy, "▒", busy)
	add(toneFaint, "·", width-used)
	c.row(append(strokes, tonePlain.of(fmt.Sprintf(" %3d%%", int(n.Current)*100/total)))...)
	text := counts(n)
	if p.Staging > 0 {
		text += fmt.Sprintf("; %d staging", p.Staging)
	}
	c.paragraph(tonePlain.of("  "), tonePlain.of(text), 2)
}

func (p Panel) drawBusy(c *canvas, d detail, now time.Time) {
	shown := p.Busy
	if len(shown) > d.nodes+1 {
		shown = shown[:d.nodes]
	}
	names, phases := 0, 0
	for _, b := range shown {
		names, phases = max(names, min(len(b.Node), c.Columns/3)), max(phases, len(b.Phase))
	}
	for _, b := range shown {
		wait := ""
		if b.Wait != nil {
			// A row has no room for more than kubectl's short name.
			wait = strings.ReplaceAll(b.Wait.Message, "poddisruptionbudget ", "pdb ")
		}
		c.row(tonePlain.of("  "+cell(b.Node, max(names, 3))+"  "), toneBusy.of(cell(string(b.Phase), phases)),
			tonePlain.of(fmt.Sprintf(" %5s  ", duration.HumanDuration(max(now.Sub(b.Since), 0)))), toneFaint.of(wait))
	}
	rest := map[api.UpgradePhase]int{}
	for _, b := range p.Busy[len(shown):] {
		rest[b.Phase]++
	}
	var parts []string
	for _, phase := range slices.Sorted(maps.Keys(rest)) {
		parts = append(parts, fmt.Sprintf("%d %s", rest[phase], phase))
	}
	if len(parts) > 0 && len(shown) > 0 {
		parts[0] = fmt.Sprintf("and %d more: %s", len(p.Busy)-len(shown), parts[0])
	}
	c.paragraph(tonePlain.of("  "), toneBusy.of(strings.Join(parts, ", ")), 1)
}

func (p Panel) drawCauses(c *canvas, d detail) {
	shown := p.Causes[:min(len(p.Causes), d.causes)]
	for _, g := range shown {
		who := ""
		if g.Count == 1 && len(g.Nodes) == 1 {
			who = g.Nodes[0] + ", "
		} else if g.Count > 0 {
			who = plural(int(g.Count), "node") + ", "
		}
		c.paragraph(toneFaint.of("  Waits   "), tonePlain.of(fmt.Sprintf("%s%s: %s", who, g.Reason, g.Message)), d.lines)
		if g.Reason != api.ReasonNoSlot && (d.lines > 1 || p.tone() != toneBusy) {
			c.paragraph(tonePlain.of("          "), toneWary.of(g.Remedy), d.lines)
		}
	}
	if more := len(p.Causes) - len(shown); more > 0 {
		c.row(toneFaint.of(fmt.Sprintf("          and %s; see: refit status %s", plural(more, "other cause"), p.Name)))
	}
}

// localTime gives a time as the reader's own clock would.
func localTime(t, now time.Time) string {
	t = t.In(now.Location())
	layout := "Mon 2 Jan 15:04 MST"
	if t.Sub(now).Abs() < 12*time.Hour {
		layout = "15:04 MST"
	}
	return t.Format(layout) + away(t, now)
}
