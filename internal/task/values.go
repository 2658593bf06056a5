package task

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"refit.dev/refit/internal/fleet"
)

var reference = regexp.MustCompile(`\$\(([A-Za-z_]+)\)`)

// expand replaces each $(NAME) with its escaped value.
func expand(text string, values *fleet.Values, escape func(string) string) (out string, err error) {
	variables := values.Variables()
	out = reference.ReplaceAllStringFunc(text, func(ref string) string {
		i := slices.IndexFunc(variables, func(v fleet.Variable) bool { return ref == "$("+v.Name+")" })
		if i < 0 {
			err = fmt.Errorf("there is no value %s; use one such as $(REFIT_NODE), $(REFIT_ADDRESS) or $(REFIT_ZONE)", ref)
			return ref
		}
		return escape(variables[i].Value)
	})
	return out, err
}

// ExpandURL puts values into a URL, so that none can change its structure.
func ExpandURL(template string, values *fleet.Values) (*url.URL, error) {
	scheme, rest, _ := strings.Cut(template, "://")
	end := strings.IndexAny(rest+"/", "/?#")
	escape := func(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }
	host, err := expand(rest[:end], values, func(value string) string {
		if ip, err := netip.ParseAddr(value); err == nil && ip.Is6() {
			return "[" + ip.String() + "]"
		}
		return escape(value)
	})
	if err != nil {
		return nil, err
	}
	path, err := expand(rest[end:], values, escape)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(scheme + "://" + host + path)
	if err != nil {
		// The parser quotes the part that it stumbles on, which is often a password.
		return nil, errors.New("it is not a URL; check its host and port, and write a character such as / or % in a password as %2F or %25")
	}
	if u.Hostname() == "" {
		// Without one, the request would go to this machine.
		return nil, errors.New("the URL has no host here")
	}
	return u, nil
}

// ExpandQuery puts values into a query's double-quoted strings.
func ExpandQuery(template string, values *fleet.Values) (string, error) {
	for _, at := range reference.FindAllStringIndex(template, -1) {
		if quoteAt(template[:at[0]]) != '"' {
			return "", fmt.Errorf("%s must stand inside double quotes", template[at[0]:at[1]])
		}
	}
	return expand(template, values, func(value string) string {
		quoted := strconv.Quote(value)
		return quoted[1 : len(quoted)-1]
	})
}

// quoteAt returns the quote that is open at the end of some PromQL, or 0.
func quoteAt(text string) (open byte) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case open == 0 && c == '#':
			open = '\n'
		case open == 0 && strings.IndexByte("\"'`", c) >= 0:
			open = c
		case c == open:
			open = 0
		case c == '\\' && (open == '"' || open == '\''):
			if i++; i == len(text) {
				return c
			}
		}
	}
	return open
}
