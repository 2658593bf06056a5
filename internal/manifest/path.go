package manifest

import (
	"fmt"
	"strings"
)

// path names a field as Kubernetes does: spec.items[0].labels[key]. The root is empty.
type path string

func (p path) field(name string) path {
	if p == "" {
		return path(name)
	}
	return p + "." + path(name)
}

func (p path) index(i int) path { return path(fmt.Sprintf("%s[%d]", p, i)) }

func (p path) key(key string) path { return p + "[" + path(key) + "]" }

// dotted gives one spelling to a path, since validators differ in their use of brackets.
func (p path) dotted() string {
	return strings.ReplaceAll(strings.ReplaceAll(string(p), "[", "."), "]", "")
}

// lines says on which line each field of a document is written.
type lines map[string]int

func (l lines) set(p path, line int) { l[p.dotted()] = line }

// of returns the line of a field, or of its nearest present parent.
func (l lines) of(p path) int {
	key := p.dotted()
	for key != "" && l[key] == 0 {
		key = key[:max(0, strings.LastIndexByte(key, '.'))]
	}
	return l[key]
}

// problem makes a problem about a field, at its line.
func (l lines) problem(p path, format string, args ...any) error {
	return problemf(l.of(p), p, format, args...)
}
