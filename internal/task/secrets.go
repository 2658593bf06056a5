package task

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"
)

// shortestSecret keeps a value such as "1" or "Bearer" from being hidden wherever it occurs.
const shortestSecret = 7

// shortestToken tells a token in a path from a word such as "healthz".
const shortestToken = 16

// secrets are what a request has carried that must not reach a status, the longest first.
type secrets []string

// newSecrets takes each word alone, since a server repeats a token without its scheme.
func newSecrets(values []string) secrets {
	var all secrets
	for _, value := range values {
		for _, word := range strings.Fields(value) {
			if len(word) >= shortestSecret {
				all = append(all, word, url.QueryEscape(word))
			}
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return all
}

func (s secrets) hide(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "(hidden)")
	}
	return text
}

// pathTokens returns the long segments of a URL's path, as written and as a server decodes them.
// It takes the URL unexpanded, so that a node's name stays readable.
func pathTokens(template string) (tokens []string) {
	_, rest, _ := strings.Cut(template, "://")
	_, path, _ := strings.Cut(rest[:strings.IndexAny(rest+"?", "?#")], "/")
	for segment := range strings.SplitSeq(reference.ReplaceAllString(path, "/"), "/") {
		if len(segment) < shortestToken {
			continue
		}
		tokens = append(tokens, segment)
		if decoded, err := url.PathUnescape(segment); err == nil {
			tokens = append(tokens, decoded)
		}
	}
	return tokens
}

// hideIn is hide for an error, which quotes an answer that is not HTTP.
func (s secrets) hideIn(err error) error {
	if err == nil || s.hide(err.Error()) == err.Error() {
		return err
	}
	return errors.New(s.hide(err.Error()))
}
