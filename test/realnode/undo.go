//go:build realnode && linux

package realnode

import (
	"errors"
	"slices"
)

// undo collects what must be released, and releases it in reverse order.
type undo []func() error

func (u *undo) add(release func() error) { *u = append(*u, release) }

func (u *undo) run() error {
	var errs error
	for _, release := range slices.Backward(*u) {
		errs = errors.Join(errs, release())
	}
	*u = nil
	return errs
}
