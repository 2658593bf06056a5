// Package terminal shares a command's streams between lines that scroll and a block that stays below them.
package terminal

import (
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Size is the room on a terminal, in characters.
type Size struct{ Columns, Rows int }

// Screen never reads the keyboard, hides the cursor or changes a mode for good, so a
// process that is killed leaves a terminal that works.
type Screen struct {
	mu sync.Mutex
	// block is what stays at the bottom of host.
	block []string
	host  *Stream
}

// Stream is a standard stream that is safe for concurrent use, and whose lines go above the block.
type Stream struct {
	screen *Screen
	w      io.Writer
	// file is nil unless it is a terminal that a person watches.
	file *os.File
	// fault is the first error of a write.
	fault atomic.Pointer[error]
}

// Stream wraps w.
func (s *Screen) Stream(w io.Writer) *Stream {
	stream := &Stream{screen: s, w: w}
	// Some CI systems give a job a terminal, and keep all that is ever drawn on it.
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && os.Getenv("CI") == "" && obeysEscapes(file) {
		stream.file = file
	}
	return stream
}

// Live reports whether the stream can hold a block.
func (s *Stream) Live() bool { return s.file != nil }

// Coloured reports whether the stream's reader wants colours.
func (s *Stream) Coloured() bool { return s.Live() && os.Getenv("NO_COLOR") == "" }

// Size is the present size of a live stream. A serial line has none, and gets the usual one.
func (s *Stream) Size() Size {
	columns, rows, err := term.GetSize(int(s.file.Fd()))
	if err != nil || columns <= 0 || rows <= 0 {
		return Size{Columns: 80, Rows: 24}
	}
	return Size{Columns: columns, Rows: rows}
}

// Err returns the first error of a write. It does not wait for one that is under way.
func (s *Stream) Err() error {
	if fault := s.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// Probe is Err, and also notices without a write that a pipe's reader has gone.
func (s *Stream) Probe() error {
	if file, ok := s.w.(*os.File); ok && abandoned(file) {
		s.note(syscall.EPIPE)
	}
	return s.Err()
}

func (s *Stream) note(err error) {
	if err != nil {
		s.fault.CompareAndSwap(nil, &err)
	}
}

func (s *Stream) Write(p []byte) (_ int, err error) {
	defer func() { s.note(err) }()
	screen := s.screen
	screen.mu.Lock()
	defer screen.mu.Unlock()
	block := screen.block
	// A stream that is piped may still end on the same terminal, so it gets the same care.
	if len(block) == 0 || len(p) == 0 {
		return s.w.Write(p)
	}
	screen.draw(nil)
	defer screen.draw(block)
	return s.w.Write(p)
}

// Pin replaces the block with lines that fit a live stream. With none, it removes the block.
func (s *Stream) Pin(lines []string) {
	screen := s.screen
	screen.mu.Lock()
	defer screen.mu.Unlock()
	if s.Live() && !slices.Equal(lines, screen.block) {
		screen.host = s
		screen.draw(lines)
	}
}

// draw writes over the old block in one write, so that nothing flickers.
func (s *Screen) draw(lines []string) {
	var out strings.Builder
	columns, rows := s.host.Size().Columns, 0
	for _, line := range s.block {
		// A terminal that has become narrower has folded the old lines.
		rows += max(1, (ansi.StringWidth(line)+columns-1)/columns)
	}
	out.WriteString("\r")
	if rows > 0 {
		out.WriteString(ansi.CursorUp(rows))
	}
	// Without wrapping a line is one row, however wide the terminal takes its characters to be.
	out.WriteString(ansi.ResetModeAutoWrap)
	for _, line := range lines {
		out.WriteString(ansi.EraseEntireLine + line + "\n")
	}
	erase := ansi.EraseScreenBelow
	if len(lines) == 0 && rows > 0 {
		// What is erased from the top row down, tmux keeps in its history.
		erase = ansi.EraseEntireLine + "\n" + erase + ansi.CursorUp(1)
	}
	out.WriteString(ansi.SetModeAutoWrap + erase)
	s.block = lines
	// A terminal that has closed must not stop a rollout.
	_, _ = io.WriteString(s.host.w, out.String())
}
