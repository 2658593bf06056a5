package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"refit.dev/refit/internal/input"
)

// The tags that YAML gives to values.
const (
	tagString    = "!!str"
	tagBool      = "!!bool"
	tagInt       = "!!int"
	tagFloat     = "!!float"
	tagNull      = "!!null"
	tagTimestamp = "!!timestamp"
)

var (
	decimal     = regexp.MustCompile(`^[-+]?(0|[1-9][0-9]*)$`)
	leadingZero = regexp.MustCompile(`^0[0-9]+$`)
)

func tagOf(n *yaml.Node) string {
	if n.Tag == input.BareTag {
		return n.Tag
	}
	if _, ok := input.Boolean(n.Value); ok && n.Style == 0 {
		return tagBool
	}
	return n.ShortTag()
}

// scalar reads a single value of the type that s asks for.
func scalar(n *yaml.Node, s *schema) (any, error) {
	tag := tagOf(n)
	switch {
	case n.Kind != yaml.ScalarNode && s.Type == typeString && n.Style&yaml.FlowStyle != 0:
		return nil, fmt.Errorf("%w: put a value that starts with [ or { in quotes", wrongType(n, s))
	case n.Kind != yaml.ScalarNode:
	case isDuration(s):
		return duration(n)
	case isTime(s):
		return moment(n, s)
	case s.Type == typeString && len(s.Enum) > 0:
		return choice(n, s)
	case s.Type == typeString, s.XIntOrString && tag == tagString:
		return text(n)
	case s.Type == typeInteger, s.XIntOrString:
		return integer(n, s)
	case s.Type == typeNumber && (tag == tagInt || tag == tagFloat):
		var number float64
		err := n.Decode(&number)
		return number, err
	case s.Type == typeBoolean:
		return boolean(n, s)
	}
	return nil, wrongType(n, s)
}

// text reads a string. It never converts another type, because the other tools
// that read the file would: 1877.10 is 1877.1 to them, and 010 is 8.
func text(n *yaml.Node) (string, error) {
	switch tag := tagOf(n); {
	case tag == tagInt, tag == tagFloat:
		return "", fmt.Errorf("is a number to YAML, but must be a string: write %s, with the quotes", input.Quote(n.Value))
	case tag == tagBool:
		return "", fmt.Errorf("is a boolean to YAML, but must be a string: write %s, with the quotes", input.Quote(n.Value))
	case tag == tagNull:
		return "", fmt.Errorf("is null to YAML, but must be a string: write %s, with the quotes", input.Quote(n.Value))
	case tag != tagString && tag != tagTimestamp:
		return "", fmt.Errorf("has the YAML tag %s, which is not supported: put a value that starts with ! in quotes", input.Clip(tag))
	case n.Style == 0 && strings.IndexAny(n.Value, "“”„‘’") == 0:
		return "", errors.New(`starts with a typographic quote: use " instead`)
	case strings.Contains(n.Value, "\x00"):
		return "", errors.New("must not contain a NUL character")
	}
	// A script from Windows keeps its CRLF inside a JSON string, and sh would choke on it.
	return strings.ReplaceAll(n.Value, "\r\n", "\n"), nil
}

func moment(n *yaml.Node, s *schema) (string, error) {
	if _, err := time.Parse(time.RFC3339, n.Value); err != nil {
		return "", wrongType(n, s)
	}
	return text(n)
}

func choice(n *yaml.Node, s *schema) (string, error) {
	values := enumOf(s)
	if slices.Contains(values, n.Value) {
		return text(n)
	}
	if near := nearest(n.Value, values); near != "" && len(values) > 1 {
		return "", fmt.Errorf("%w: did you mean %s?", wrongType(n, s), near)
	}
	return "", wrongType(n, s)
}

func integer(n *yaml.Node, s *schema) (int64, error) {
	switch {
	case leadingZero.MatchString(n.Value):
		return 0, fmt.Errorf("%s may be read as octal: write it without the leading zero", input.Clip(n.Value))
	case !decimal.MatchString(n.Value):
		return 0, wrongType(n, s)
	case tagOf(n) == tagString:
		return 0, quoted(n, s)
	}
	bits := 32
	if s.Format == "int64" {
		bits = 64
	}
	value, err := strconv.ParseInt(n.Value, 10, bits)
	if err != nil {
		// On a range error ParseInt returns the limit.
		return 0, fmt.Errorf("%s is beyond the limit of %d", input.Clip(n.Value), value)
	}
	return value, nil
}

func boolean(n *yaml.Node, s *schema) (bool, error) {
	value, ok := input.Boolean(n.Value)
	switch {
	case !ok:
		return false, wrongType(n, s)
	case tagOf(n) != tagBool:
		return false, quoted(n, s)
	}
	return value, nil
}

func quoted(n *yaml.Node, s *schema) error {
	return fmt.Errorf("%w: remove the quotes", wrongType(n, s))
}

func wrongType(n *yaml.Node, s *schema) error {
	return fmt.Errorf("must be %s, not %s", expected(s), input.Describe(n))
}
