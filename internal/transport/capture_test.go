package transport

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestOutputIsCleaned(t *testing.T) {
	tests := []struct{ name, printed, want string }{
		{"lines", "a\n\nb\n", "a\n\nb\n"},
		{"unfinished line", "a\nb", "a\nb"},
		{"CRLF", "a\r\nb\r\r\n", "a\nb\n"},
		{"progress bar", "start\n 10%\r 50%\r100%\ndone\n", "start\n100%\ndone\n"},
		{"progress bar cut off", "10%\r50%\r", "50%"},
		{"long progress bar", "start\n" + strings.Repeat("#### 50%\r", 100_000) + "done\n", "start\ndone\n"},
		{"spinner", "wait |\b/\b-\bok", "wait ok"},
		{"colour", "\x1b[1;31merror\x1b[0m\x1b(B!\n", "error!\n"},
		{"title", "\x1b]0;title\aa\x1b]8;;link\x1b\\b", "ab"},
		{"unfinished sequence", "a\x1b]0;title\nb", "a\nb"},
		{"controls", "a\x00\a\x7f\u009b\u202eb\tc", "ab c"},
		{"not UTF-8", "caf\xe9 größe", "caf\ufffd größe"},
		{"many lines", strings.Repeat("old\n", 5000) + strings.Repeat("new\n", 30), strings.Repeat("new\n", 30)},
		{"many lines and an unfinished one", strings.Repeat("a\n", 40) + "b", strings.Repeat("a\n", 29) + "b"},
		{"long line", strings.Repeat("€", 9000), strings.Repeat("€", 682)},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			whole, bytewise := newCapture(), newCapture()
			whole.write(standardOutput, []byte(tt.printed))
			for _, b := range []byte(tt.printed) {
				bytewise.write(standardOutput, []byte{b})
			}
			for _, c := range []*capture{whole, bytewise} {
				if both, stdout := c.tails(); both != tt.want || stdout != tt.want {
					t.Errorf("tails = %q and %q, want %q", both, stdout, tt.want)
				}
			}
		})
	}
}

func TestStreamsMergeByLine(t *testing.T) {
	c := newCapture()
	c.write(standardOutput, []byte("gr\xc3"))
	c.write(standardError, []byte("warning\nlast"))
	c.write(standardOutput, []byte("\xbcn\n1.2"))
	c.report(errors.New("a fault"))
	both, stdout := c.tails()
	if both != "warning\ngrün\nrefit: a fault\n1.2\nlast" || stdout != "grün\n1.2" {
		t.Errorf("tails = %q and %q", both, stdout)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	for _, unit := range []string{"x", "line\n"} {
		c := newCapture()
		chunk := bytes.Repeat([]byte(unit), readSize/len(unit))
		for range 200 {
			c.write(standardOutput, chunk)
		}
		if held := cap(c.both) + cap(c.stdout) + cap(c.lines[standardOutput].text); held > 8*readSize {
			t.Errorf("a flood of %q holds %d bytes", unit, held)
		}
	}
}

func TestAnyOutputIsSafeToPrint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCapture()
		for _, chunk := range rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "chunks") {
			c.write(stream(len(chunk))%streams, bytes.Repeat(chunk, 20))
		}
		both, _ := c.tails()
		control := strings.ContainsFunc(both, func(r rune) bool { return r != '\n' && unicode.IsControl(r) })
		if control || !utf8.ValidString(both) || len(both) > tailBytes || strings.Count(both, "\n") > tailLines {
			t.Fatalf("output = %q", both)
		}
	})
}
