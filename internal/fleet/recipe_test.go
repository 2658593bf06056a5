package fleet_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func rolloutWith(p api.InPlace) *fleet.Rollout {
	return fleet.NewRollout(&api.NodeRollout{Spec: api.NodeRolloutSpec{InPlace: &p, Target: api.Target{Versions: api.Versions{Version: "2"}}}})
}

func TestTheRestartMustBeOneThatTheRecipeDoes(t *testing.T) {
	for _, c := range []struct {
		given api.InPlace
		want  string
	}{
		{api.InPlace{Recipe: "containerd"}, ""},
		{api.InPlace{Recipe: "containerd", Restart: api.RestartService}, ""},
		{api.InPlace{Recipe: "containerd", Restart: api.RestartReboot}, "spec.inPlace.restart"},
		{api.InPlace{Recipe: "containerd", Restart: api.RestartReboot, Steps: api.Steps{Apply: "mine"}}, ""},
		{api.InPlace{Recipe: "flatcar", Restart: api.RestartService}, "spec.inPlace.restart"},
		{api.InPlace{Recipe: "apt", Restart: api.RestartService}, ""},
	} {
		if field, why := rolloutWith(c.given).Misfit(); field != c.want {
			t.Errorf("%s with %q: want a misfit in %q, got %q: %s", c.given.Recipe, c.given.Restart, c.want, field, why)
		}
	}
}

func TestWhatTheSchemaLetsThroughIsAFault(t *testing.T) {
	reboots := api.Target{Detect: []api.Sign{api.SignRebootRequired}}
	for field, spec := range map[string]api.NodeRolloutSpec{
		"spec.inPlace.restart": {Target: reboots, InPlace: &api.InPlace{Transport: api.TransportFleetLock, Restart: api.RestartService}},
		"spec.topology.key":    {Topology: &api.Topology{Key: "a zone"}},
		"spec.target.labels":   {Target: api.Target{Labels: map[string]string{"template": "v 2"}}},
		"":                     {Target: reboots, InPlace: &api.InPlace{Transport: api.TransportFleetLock}, Topology: &api.Topology{Key: "example.com/rack"}},
	} {
		fault := fleet.NewRollout(&api.NodeRollout{Spec: spec}).Fault
		if got, _, _ := strings.Cut(fault, " "); got != field {
			t.Errorf("want a fault in %q, got %q", field, fault)
		}
	}
}

func TestARecipeHasTimeoutsOfItsOwn(t *testing.T) {
	short, long := &metav1.Duration{Duration: time.Second}, &metav1.Duration{Duration: 2 * time.Hour}
	for i, c := range []struct {
		given api.InPlace
		step  api.Step
		want  time.Duration
	}{
		{api.InPlace{Recipe: "apt"}, api.StepVersion, 10 * time.Minute},
		{api.InPlace{Recipe: "apt"}, api.StepStage, 30 * time.Minute},
		{api.InPlace{Recipe: "kubeadm"}, api.StepControlPlane, time.Hour},
		{api.InPlace{Recipe: "apt", RestartTimeout: short}, api.StepApply, time.Hour},
		{api.InPlace{Recipe: "apt", RestartTimeout: long}, api.StepApply, 2 * time.Hour},
		{api.InPlace{Recipe: "apt", StepTimeouts: api.StepTimeouts{Apply: short}}, api.StepApply, time.Second},
		{api.InPlace{Recipe: "reboot"}, api.StepApply, 15 * time.Minute},
	} {
		if _, got := rolloutWith(c.given).Script(c.step); got != c.want {
			t.Errorf("case %d: %s of %s has %s, want %s", i, c.step, c.given.Recipe, got, c.want)
		}
	}
}
