package task

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// shortestSecret keeps a value such as "1" or "Bearer" from being hidden wherever it occurs.
const shortestSecret = 7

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
