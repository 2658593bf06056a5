package sim

import (
	"iter"
	"time"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/preflight"
)

// Moment is a decision in the model, and what it was made on. It is good until the next one.
type Moment struct {
	Fleet    *fleet.Fleet
	Pending  *fleet.Pending
	Now      time.Time
	Decision plan.Decision
}

// Moments runs the model whatever the effort, and yields each decision before it is performed.
func Moments(scene *preflight.Scene, options Options) iter.Seq[Moment] {
	return func(yield func(Moment) bool) {
		w := newWorld(scene, options)
		w.watch = yield
		for w.settle(); !w.abandoned && !w.over() && w.advance(); {
			w.settle()
		}
	}
}
