package launchpad

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"refit.dev/refit/internal/input"
)

// reference matches $$, $NAME, ${NAME}, ${NAME-WORD} with any of Launchpad's six operators, and a ${ that is none of those.
var reference = regexp.MustCompile(`\$(?:\$|(\w+)|\{(\w+)(?:(:?[-=+])([^{}]*))?\}|\{)`)

func hasVariable(text string) bool {
	return slices.ContainsFunc(reference.FindAllString(text, -1), func(found string) bool { return found != "$$" })
}

// expand replaces variables as Launchpad does, except that one which is not set is a fault.
// Launchpad takes it as empty, and a lost mcrupgradeskip would then free its host.
func expand(text string, lookupEnv func(string) (string, bool)) (string, error) {
	var out strings.Builder
	for out.Len() <= maxBytes {
		at := reference.FindStringIndex(text)
		if at == nil {
			return out.String() + text, nil
		}
		value, err := resolve(reference.FindStringSubmatch(text[at[0]:at[1]]), lookupEnv)
		if err != nil {
			return "", err
		}
		out.WriteString(text[:at[0]] + value)
		text = text[at[1]:]
	}
	return "", errors.New("is too long with its variables")
}

func resolve(parts []string, lookupEnv func(string) (string, bool)) (string, error) {
	name, operator, word := parts[1]+parts[2], parts[3], parts[4]
	switch parts[0] {
	case "$$":
		return "$", nil
	case "${":
		return "", errors.New("has a ${ that is neither ${NAME} nor ${NAME:-default}: write $$ for a dollar sign")
	}
	value, set := lookupEnv(name)
	if strings.HasPrefix(operator, ":") && value == "" {
		set = false
	}
	switch alternative := strings.HasSuffix(operator, "+"); {
	case alternative && !set:
		return "", nil
	case alternative, operator != "" && !set:
		return expand(word, lookupEnv)
	case !set:
		return "", fmt.Errorf("needs the variable %s, which is not set", input.Clip(name))
	}
	return value, nil
}
