package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/recipe"
)

// readRecipe resolves the transport, the steps and their settings.
func (r *Rollout) readRecipe() {
	p := &r.InPlace
	found := recipe.Find(p.Recipe)
	if p.Transport, r.settings = p.Via(), found.Env(p.Settings); found != nil {
		p.Steps, p.Restart = found.With(p.Steps), cmp.Or(p.Restart, found.Restart)
		own, usual := &p.StepTimeouts, found.StepTimeouts
		// Without a recipe's, apply has restartTimeout. A recipe does not shorten that.
		if OrDefault(p.RestartTimeout, 0) > OrDefault(usual.Apply, 0) {
			usual.Apply = nil
		}
		own.Version, own.Stage, own.Apply = cmp.Or(own.Version, usual.Version), cmp.Or(own.Stage, usual.Stage), cmp.Or(own.Apply, usual.Apply)
	}
	r.settings = append(r.settings, "REFIT_VERSION_FIELD="+toldField(r.givenFields()), "REFIT_RESTART="+string(cmp.Or(p.Restart, api.RestartReboot)))
}

// OnHost reports whether the steps run on the node, which then keeps a record of each.
func (r *Rollout) OnHost() bool {
	return r.InPlace.Transport == api.TransportAgent || r.InPlace.Transport == api.TransportSSH
}

// StepEnv lists the variables that a step gets besides the Values.
func (r *Rollout) StepEnv(step api.Step) []string {
	if step == api.StepVersion {
		return slices.Concat(r.settings, r.readingEnv())
	}
	return append(slices.Clip(r.settings), "REFIT_CONFIG="+r.Target.Config, "REFIT_DRAIN="+string(cmp.Or(r.Drain.Mode, api.DrainEvict)))
}

// StagingTag changes with the stage step and its settings.
func (r *Rollout) StagingTag() string { return r.stagingTag }

// Misfit names a field in which the target, the recipe and the steps do not go together, and says why.
func (r *Rollout) Misfit() (field, why string) {
	p, given := &r.InPlace, r.givenFields()
	if p.Transport == api.TransportFleetLock {
		if !r.Recurs() || len(given) > 0 || r.Want.ConfigDigest != "" {
			return "spec.target", "must have detect: [RebootRequired] and no version or config with the transport FleetLock: the node chooses its own version"
		}
		if p.Restart != api.RestartReboot {
			return "spec.inPlace.restart", "must be Reboot or left out with the transport FleetLock: the node reboots"
		}
		return "", ""
	}
	if p.Recipe != "" {
		if field, why := r.recipeMisfit(given); field != "" {
			return field, why
		}
	}
	switch {
	case r.Recurs() && p.Steps.RebootRequired == "":
		return "spec.inPlace.steps.rebootRequired", "is required with the sign RebootRequired: it prints yes or no. The recipe reboot has one"
	case r.Recurs() && p.Restart != api.RestartReboot:
		return "spec.inPlace.restart", "must be Reboot with the sign RebootRequired"
	case r.Want.ConfigDigest != "" && p.Steps.Config == "":
		return "spec.inPlace.steps.config", "is required with target.config: it prints the SHA-256 of the file in use. The recipes containerd and docker have one"
	case slices.Contains(given, "version") && p.Steps.Version == "" && (p.Recipe != "" || r.Spec.Target.Follow != nil):
		return "spec.inPlace.steps.version", "is required with this target: it prints the version that a node runs"
	case p.Steps.ControlPlane != "" && !slices.Contains(given, "kubeletVersion"):
		return "spec.target.kubeletVersion", "is required with the controlPlane step: it says what the components become"
	}
	return "", ""
}

func (r *Rollout) recipeMisfit(given []string) (field, why string) {
	own := r.Spec.InPlace.Steps
	found := recipe.Find(r.InPlace.Recipe)
	if found == nil {
		return "spec.inPlace.recipe", "is none that this Refit has; see: refit recipes"
	}
	if setting, why := found.Fault(r.InPlace.Settings, own != api.Steps{}); setting != "" {
		return "spec.inPlace.settings." + setting, why
	}
	if r.InPlace.Restart != found.Restart && !found.EitherRestart && own.Apply == "" {
		return "spec.inPlace.restart", fmt.Sprintf("must be %s or left out: the apply step of the recipe %s does no other restart", found.Restart, found.Name)
	}
	versionless := len(given) == 0 && (r.Want.ConfigDigest != "" || r.Recurs()) && !found.NeedsVersion
	if len(found.Targets) > 0 && !slices.Contains(found.Targets, toldField(given)) && !versionless && own.Apply == "" && r.UpgradesInPlace() {
		return "spec.target", fmt.Sprintf("must give one version for the recipe %s to install, as %s", found.Name, strings.Join(found.Targets, " or "))
	}
	return "", ""
}

// toldField names the one version that steps get: target.version, else the only one that is given.
func toldField(given []string) string {
	if len(given) == 1 || slices.Contains(given, "version") {
		return given[0]
	}
	return ""
}

// givenFields names the versions that the target gives or follows, with "version" first.
func (r *Rollout) givenFields() (names []string) {
	for _, f := range fieldsOf(api.Facts{Versions: r.Spec.Target.Versions}) {
		if follow := r.Spec.Target.Follow; f.value != "" || (follow != nil && string(cmp.Or(follow.Field, api.FollowVersion)) == f.name) {
			names = append(names, f.name)
		}
	}
	return names
}
