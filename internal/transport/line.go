package transport

import "unicode/utf8"

const escape = 0x1b

// sequence is the part of a terminal's escape sequence (ECMA-48) that is being skipped.
type sequence int

const (
	noSequence      sequence = iota
	escapeSequence           // after ESC, up to a final byte
	controlSequence          // after ESC [, such as a colour
	controlString            // after ESC ] and its kin, such as a window title
)

// line collects one line of output, roughly as a terminal would leave it.
type line struct {
	text tail
	in   sequence
	// returned means that the next character starts the line afresh. A carriage
	// return cannot clear the line at once, because a line feed may follow.
	returned bool
}

// write adds data, which holds no line feed.
func (l *line) write(data []byte) {
	for _, b := range data {
		switch {
		case b == escape:
			l.in = escapeSequence
		case l.in != noSequence:
			l.in = l.in.after(b)
		case b == '\r':
			l.returned = true
		case b == '\b':
			_, size := utf8.DecodeLastRune(l.text)
			l.text = l.text[:len(l.text)-size]
		case b == '\t':
			l.put(' ')
		case b >= ' ':
			l.put(b)
		}
	}
	l.text.shrink()
}

func (l *line) put(b byte) {
	if l.returned {
		l.text, l.returned = l.text[:0], false
	}
	l.text = append(l.text, b)
}

// end returns the line with its line feed, valid until the next write. It also
// ends any sequence, so that a stray ESC cannot swallow the rest of the output.
func (l *line) end() []byte {
	l.text = append(l.text, '\n')
	whole := l.text
	*l = line{text: l.text[:0]}
	return whole
}

func (s sequence) after(b byte) sequence {
	switch {
	case s == controlString:
		if b == '\a' {
			return noSequence
		}
	case s == controlSequence:
		if b >= '@' {
			return noSequence
		}
	case b == '[':
		return controlSequence
	case b == ']', b == 'P', b == 'X', b == '^', b == '_':
		return controlString
	case b >= '0':
		return noSequence
	}
	return s
}
