package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
)

const (
	byteOrderMark = "\ufeff"
	// noBreakSpace comes with text that is copied from a web page.
	noBreakSpace = "\u00a0"
)

// decodeText turns a file, as editors and shells save it, into UTF-8 with plain line feeds.
func decodeText(data []byte) (string, error) {
	if order, ok := utf16Order(data); ok {
		if len(data)%2 != 0 {
			return "", errors.New("is UTF-16 with a byte missing: save it again, as UTF-8")
		}
		var err error
		if data, err = textunicode.UTF16(order, textunicode.UseBOM).NewDecoder().Bytes(data); err != nil {
			return "", fmt.Errorf("read as UTF-16: %w", err)
		}
	}
	text := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(string(data))
	// Files joined with cat have a mark at the start of each part.
	text = strings.ReplaceAll(strings.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark, "\n")
	return text, checkCharacters(text)
}

// utf16Order recognises UTF-16 by its mark, or by the zero byte of a first ASCII character.
func utf16Order(data []byte) (textunicode.Endianness, bool) {
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return textunicode.LittleEndian, true
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		return textunicode.BigEndian, true
	}
	return textunicode.BigEndian, false
}

// checkCharacters refuses what the YAML parser would refuse without naming a line.
func checkCharacters(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return problemf(number, "", "is not valid UTF-8: save the file as UTF-8")
		}
		for _, r := range line {
			if unicode.IsControl(r) && r != '\n' && r != '\t' {
				return problemf(number, "", "has the control character %U: remove it, or save the file as plain UTF-8 text", r)
			}
		}
	}
	return nil
}
