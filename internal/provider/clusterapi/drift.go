package clusterapi

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"refit.dev/refit/internal/fleet"
)

// drift says how a MachineSet's Machines differ from those that its MachineDeployment would make now.
// It compares templates, as Cluster API does to choose the current revision. Revision numbers
// and UpToDate conditions follow a change only later, and not at all during a pause.
func drift(s *machineSet, d *deployment, now time.Time) string {
	var differences []string
	wanted := d.Spec.Template.fields()
	for i, has := range s.Spec.Template.fields() {
		if has != wanted[i] {
			differences = append(differences, fmt.Sprintf("%s is %s, not %s", has.name, cmp.Or(has.value, "unset"), cmp.Or(wanted[i].value, "unset")))
		}
	}
	if after := d.rolledAfter(now); s.CreationTimestamp.Time.Before(after) {
		differences = append(differences, "it is older than spec.rollout.after")
	}
	if len(differences) == 0 {
		return ""
	}
	return explained(fmt.Sprintf("MachineSet %s is the outdated revision %s", s.Name, s.Annotations[keyRevision]), differences)
}

type field struct{ name, value, apiGroup string }

func (t *template) fields() []field {
	spec := &t.Spec
	return []field{
		{name: "version", value: spec.Version},
		spec.Infrastructure.field("infrastructureRef"),
		spec.Bootstrap.Config.field("bootstrap.configRef"),
		{name: "bootstrap.dataSecretName", value: spec.Bootstrap.Secret},
		{name: "failureDomain", value: spec.FailureDomain},
	}
}

func (r reference) field(name string) field {
	return field{name: name, value: strings.TrimSpace(r.Kind + " " + r.Name), apiGroup: r.APIGroup}
}

// rolledAfter returns spec.rollout.after once that has come, and else the zero time.
func (d *deployment) rolledAfter(now time.Time) time.Time {
	if after := d.Spec.Rollout.After.Time; after.Before(now) {
		return after
	}
	return time.Time{}
}

// fingerprint is stored in revisions, so its result must never change.
func fingerprint(d *deployment, now time.Time) string {
	parts := []string{d.Name, d.rolledAfter(now).UTC().Format(time.RFC3339)}
	for _, f := range d.Spec.Template.fields() {
		parts = append(parts, f.value, f.apiGroup)
	}
	return fleet.Digest(parts...)
}
