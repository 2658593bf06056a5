package fleet_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func TestOneRunTellsAllFacts(t *testing.T) {
	const config = "version = 2\n"
	good := api.Steps{Version: "echo noise; echo ' OS 2 $(x) '; echo", Config: "printf 'version = 2\\n' | sha256sum", RebootRequired: "echo no"}
	for want, edit := range map[string]func(*api.Steps){
		"current":                func(*api.Steps) {},
		"rebootRequired is yes":  func(s *api.Steps) { s.RebootRequired = "echo yes" },
		"config is none":         func(s *api.Steps) { s.Config = "echo none" },
		"config is 999999999999": func(s *api.Steps) { s.Config = "echo 9999999999999999" },
		"version is OS 1":        func(s *api.Steps) { s.Version = "echo OS 1" },
		"must print yes or no":   func(s *api.Steps) { s.RebootRequired = "echo maybe" },
		"exit status 3":          func(s *api.Steps) { s.RebootRequired = "echo no; exit 3" },
		"printed nothing":        func(s *api.Steps) { s.Config = "true" },
		"version is unknown":     func(s *api.Steps) { s.Version = "true" },
	} {
		steps := good
		edit(&steps)
		r := fleet.NewRollout(&api.NodeRollout{Spec: api.NodeRolloutSpec{InPlace: &api.InPlace{Steps: steps},
			Target: api.Target{Versions: api.Versions{Version: "OS 2 $(x)"}, Config: config, Detect: []api.Sign{api.SignRebootRequired}}}})
		script, _ := r.Script(api.StepVersion)
		cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
		cmd.Env = append(r.StepEnv(api.StepVersion), "PATH="+os.Getenv("PATH"))
		out, err := cmd.CombinedOutput()
		standing, got := fleet.Compare(r.Told(fleet.PrintedVersion(string(out))), r.Want)
		if err != nil {
			got = string(out) + err.Error()
		} else if standing == fleet.AtTarget {
			got = "current"
		}
		if !strings.Contains(got, want) || standing == fleet.Ahead {
			t.Errorf("got %q and the standing %d, want %q", got, standing, want)
		}
	}
}

func TestAConfigurationIsKnownByItsDigest(t *testing.T) {
	const digest = "436f6de28726"
	target := api.Target{Config: "version = 2\n"}
	r := fleet.NewRollout(&api.NodeRollout{Spec: api.NodeRolloutSpec{InPlace: &api.InPlace{}, Target: target}})
	if stored, err := json.Marshal(r.Want); err != nil || string(stored) != `{"configDigest":"`+digest+`"}` {
		t.Errorf("it is stored as %s (%v)", stored, err)
	}
	if printed := r.Print(r.Want); printed != "- "+digest+" -" {
		t.Errorf("it is printed as %q", printed)
	}
	if fleet.Revision(target) != fleet.Digest("config", digest) {
		t.Error("the revision has changed, which would outdate every node")
	}
}
