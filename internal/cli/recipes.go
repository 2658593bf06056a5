package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/recipe"
)

// printedRecipe is what programs get of a recipe: not the switches with which it was written.
type printedRecipe struct {
	Name         api.Recipe       `json:"name"`
	Summary      string           `json:"summary"`
	Targets      []string         `json:"targets,omitempty"`
	Restart      api.Restart      `json:"restart"`
	Settings     []recipe.Setting `json:"settings,omitempty"`
	StepTimeouts api.StepTimeouts `json:"stepTimeouts,omitzero"`
	Tested       string           `json:"tested"`
	Steps        api.Steps        `json:"steps"`
}

func newPrintedRecipe(r *recipe.Recipe) printedRecipe {
	return printedRecipe{
		Name: r.Name, Summary: r.Summary, Targets: r.Targets, Restart: r.Restart,
		Settings: r.Settings, StepTimeouts: r.StepTimeouts, Tested: r.Tested, Steps: r.Steps,
	}
}

func (a *app) recipes() *cobra.Command {
	var names []string
	for _, r := range recipe.All() {
		names = append(names, string(r.Name))
	}
	return &cobra.Command{
		Use:   "recipes [NAME]",
		Short: "List the built-in recipes, or print one's settings and scripts",
		Long: `List the built-in recipes, or print one's settings and scripts. It needs no
cluster. With -o json or yaml each script is whole, as a step gets it.`,
		Example:   "  refit recipes\n  refit recipes flatcar\n  refit recipes flatcar -o json | jq -r .steps.apply",
		ValidArgs: names,
		Args:      cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				var all []printedRecipe
				for _, r := range recipe.All() {
					all = append(all, newPrintedRecipe(r))
				}
				return show(a, struct {
					Recipes []printedRecipe `json:"recipes"`
				}{all}, recipeList())
			}
			r := recipe.Find(api.Recipe(args[0]))
			if r == nil {
				return fmt.Errorf("there is no recipe %q; there are: %s", args[0], strings.Join(names, ", "))
			}
			return showFile(a, newPrintedRecipe(r), recipeText(r))
		},
	}
}

func recipeList() string {
	var text strings.Builder
	for _, r := range recipe.All() {
		say(&text, "%s (target: %s; restart: %s)\n  %s\n", r.Name, targetsOf(r), r.Restart, r.Summary)
	}
	return text.String()
}

func targetsOf(r *recipe.Recipe) string { return cmp.Or(strings.Join(r.Targets, ", "), "any") }

func recipeText(r *recipe.Recipe) string {
	var text strings.Builder
	say(&text, "%s: %s\nTarget: %s\nRestart: %s\nTested against: %s\n", r.Name, r.Summary, targetsOf(r), r.Restart, r.Tested)
	if len(r.Settings) > 0 {
		say(&text, "\nSettings:\n")
	}
	for _, s := range r.Settings {
		facts := []string{recipe.Variable(s.Name)}
		if s.Required {
			facts = append(facts, "required")
		}
		if len(s.Values) > 0 {
			facts = append(facts, "one of "+strings.Join(s.Values, ", "))
		}
		if s.Default != "" {
			facts = append(facts, "default "+s.Default)
		}
		say(&text, "  %s (%s)\n    %s\n", s.Name, strings.Join(facts, "; "), s.Help)
	}
	for step, script := range r.Scripts() {
		say(&text, "\n### The step %s\n%s", step, strings.TrimPrefix(script, r.Preamble))
	}
	say(&text, "\n### What precedes each step\n%s", r.Preamble)
	return text.String()
}
