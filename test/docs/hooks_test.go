package docs_test

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"refit.dev/refit/internal/fleet"
)

func TestHooksGetTheVariablesThatTheirPageNames(t *testing.T) {
	page, err := os.ReadFile("../../docs/hooks.md")
	if err != nil {
		t.Fatal(err)
	}
	named := regexp.MustCompile(`REFIT_[A-Z_]+`).FindAllString(string(page), -1)
	var given []string
	for _, v := range new(fleet.Values).Variables() {
		given = append(given, v.Name)
	}
	slices.Sort(named)
	slices.Sort(given)
	if named = slices.Compact(named); !slices.Equal(named, given) {
		t.Errorf("the page names %v, and hooks get %v", named, given)
	}
}
