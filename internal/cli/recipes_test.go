package cli_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"refit.dev/refit/internal/recipe"
)

func TestRecipesNeedNoCluster(t *testing.T) {
	table := refit(t, 0, "", "recipes")
	listed := decode[struct{ Recipes []recipe.Recipe }](t, refit(t, 0, "", "recipes", "-o", "json")).Recipes
	if len(listed) != len(recipe.All()) || strings.Count(table, "\n") != 2*len(listed) {
		t.Errorf("%d recipes are listed as JSON, and these as text:\n%s", len(listed), table)
	}
	text := refit(t, 0, "", "recipes", "bootc")
	wantWords(t, text, "Tested against: ", "versionFrom (REFIT_SETTING_VERSION_FROM; one of label, tag; default label)", "### The step rollback")
	if strings.Count(text, "reboot_host() ") != 1 {
		t.Errorf("want the shared scripts once:\n%s", text)
	}
	if got := decode[recipe.Recipe](t, refit(t, 0, "", "recipes", "bootc", "-o", "json")); got.Steps != recipe.Find("bootc").Steps {
		t.Errorf("the scripts are not whole: %+v", got.Steps)
	}
	wantWords(t, refit(t, 0, "", "recipes", "reboot", "-o", "yaml"), "name: reboot", "rebootRequired: ")
	wantWords(t, refit(t, 2, "", "recipes", "garden"), `no recipe "garden"`, "gardenlinux")
}

// wantFields compares the fields that any of some JSON objects has.
func wantFields(t *testing.T, objects []map[string]any, want string) {
	t.Helper()
	all := map[string]any{}
	for _, object := range objects {
		maps.Copy(all, object)
	}
	if got := strings.Join(slices.Sorted(maps.Keys(all)), " "); got != want {
		t.Errorf("the fields are %q, want %q", got, want)
	}
}

func TestRecipesJSONHasNoSwitchesOfTheirAuthors(t *testing.T) {
	all := decode[struct{ Recipes []map[string]any }](t, refit(t, 0, "", "recipes", "-o", "json")).Recipes
	all = append(all, decode[map[string]any](t, refit(t, 0, "", "recipes", "kubeadm", "-o", "json")))
	wantFields(t, all, "name restart settings stepTimeouts steps summary targets tested")
}
