package host

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"refit.dev/refit/internal/transport"
)

// maxMessage bounds a message from the host, which Refit need not trust.
const maxMessage = 512

// splitter takes the scripts' messages out of a stream. A message runs from the marker to the end of its line.
type splitter struct {
	marker []byte
	// data gets everything else. onMessage may change it.
	data      io.Writer
	onMessage func(word, rest string)
	held      []byte
}

func (s *splitter) Write(chunk []byte) (int, error) {
	s.held = append(s.held, chunk...)
	for {
		start := bytes.Index(s.held, s.marker)
		if start < 0 {
			s.pass(len(s.held) - s.partialMarker())
			return len(chunk), nil
		}
		s.pass(start)
		line, rest, whole := bytes.Cut(s.held[len(s.marker):], []byte{'\n'})
		if len(line) > maxMessage {
			s.pass(len(s.marker))
			continue
		}
		if !whole {
			return len(chunk), nil
		}
		word, args, _ := strings.Cut(string(line), " ")
		s.held = rest
		s.onMessage(word, args)
	}
}

// partialMarker is the length of the end of what is held that may be the beginning of a marker.
func (s *splitter) partialMarker() int {
	n := min(len(s.marker)-1, len(s.held))
	for !bytes.HasSuffix(s.held, s.marker[:n]) {
		n--
	}
	return n
}

func (s *splitter) pass(n int) {
	// The writers are an Output's, or io.Discard, and never fail.
	_, _ = s.data.Write(s.held[:n])
	s.held = s.held[n:]
}

// newMarker returns a text that no step prints by accident.
func newMarker() string { return "@refit-" + rand.Text() + ":" }

// exchange runs a script once. If it ends without having answered, the error says what is known of why.
func (a *act) exchange(ctx context.Context, text string, stdout, stderr io.Writer, complaints transport.Output, answered func() bool) error {
	exit, err := a.shell(ctx, strings.NewReader(identify(a.Route.Machine)+text), stdout, stderr)
	switch {
	case answered():
		return nil
	case err != nil:
		return err
	}
	return &silenceError{exit, lastWords(complaints)}
}

// silenceError is a shell that exited without an answer.
type silenceError struct {
	exit int
	said string
}

func (e *silenceError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the shell on the host exited %d: %s", e.exit, e.said), ": ")
}

// lastWords is the end of what was printed, as one line.
func lastWords(out transport.Output) string {
	const keep = 3
	text, _ := out.Tails()
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	return strings.Join(lines[max(0, len(lines)-keep):], "; ")
}
