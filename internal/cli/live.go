package cli

import (
	"time"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/terminal"
	"refit.dev/refit/internal/view"
)

// drawEvery is the shortest time between two drawings of the board.
const drawEvery = 200 * time.Millisecond

// display shows rollouts as they go: on a terminal as a board under the lines that matter, elsewhere as a line for each change.
type display struct {
	out, faults *terminal.Stream
	progress    *view.Progress
	board       view.Board
	drawn       time.Time
	lost        bool
}

func (a *app) display() *display { return &display{out: a.talk(), faults: a.Err} }

// show takes the rollouts that are of interest. notice is for the board.
func (d *display) show(f *fleet.Fleet, rollouts []*fleet.Rollout, notice string, now time.Time) {
	if d.lost = false; d.progress == nil {
		d.progress = view.NewProgress(f, d.out.Live())
	}
	for _, r := range rollouts {
		tell(d.out, "%s", d.progress.News(f, r, now))
	}
	if d.due(now) {
		d.board = view.Board{Notice: notice}
		for _, r := range rollouts {
			d.board.Panels = append(d.board.Panels, view.NewPanel(f, r))
		}
		d.draw(now)
	}
}

// blind says that what was shown last is out of date.
func (d *display) blind(cause string, now time.Time) {
	if !d.out.Live() && !d.lost {
		tell(d.faults, "%s  progress cannot be shown until the cluster answers again: %s\n", now.Format(time.TimeOnly), cause)
	}
	if d.lost = true; d.due(now) {
		d.board.Notice = "This view is out of date: " + cause
		d.draw(now)
	}
}

func (d *display) due(now time.Time) bool { return d.out.Live() && now.Sub(d.drawn) >= drawEvery }

func (d *display) draw(now time.Time) {
	// A row for the gap above and one for the cursor. The last column would hold the cursor back.
	size := d.out.Size()
	lines := d.board.Lines(view.Frame{Columns: max(size.Columns-1, 1), Rows: max(size.Rows-2, 1), Colour: d.out.Coloured()}, now)
	d.out.Pin(append([]string{""}, lines...))
	d.drawn = now
}

func (d *display) close() { d.out.Pin(nil) }
