//go:build providers

package awsautoscaling

import (
	"net/http"
	"strings"
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/provider/awsautoscaling"
)

// wantDrift checks that each node's drift has these words, or that none has drifted if they are empty.
func (r *rig) wantDrift(words string) fleet.Inventory {
	r.t.Helper()
	inventory := r.inspect()
	if len(inventory.Entries) == 0 {
		r.t.Fatal("there are no nodes")
	}
	for node, entry := range inventory.Entries {
		if entry.Refusal != nil || (entry.Drift == "") != (words == "") || !strings.Contains(entry.Drift, words) {
			r.t.Errorf("%s has the drift %q and the refusal %+v, want the drift %q", node, entry.Drift, entry.Refusal, words)
		}
	}
	return inventory
}

func TestDriftIsTheResolvedVersion(t *testing.T) {
	t.Parallel()
	r := newRig(t, sizes{0, 1, 2})
	follow := func(version string) {
		r.scaling("UpdateAutoScalingGroup", "LaunchTemplate.LaunchTemplateId="+r.templateID, "LaunchTemplate.Version="+version)
	}
	first := r.wantDrift("").Template
	r.must(r.addVersion())
	r.tagGroup("team", "blue", true)
	for _, version := range []string{"$Default", "", "1"} {
		if follow(version); r.wantDrift("").Template != first {
			t.Errorf("the template has changed with the version %q, which is version 1", version)
		}
	}
	follow("$Latest")
	second := r.wantDrift("it has version 1 of the launch template " + r.name + ", and the group has version 2").Template
	if follow("2"); r.wantDrift("version 2").Template != second || second == first {
		t.Errorf("version 2 is not one new template")
	}
	if made := r.replace(0); made.version() != "2" {
		t.Errorf("the new instance has version %s, want 2", made.version())
	}
	r.wantDrift("")
	follow("$Default")
	r.wantDrift("the group has version 1")

	other := newNetwork(t)
	r.must(other.addVersion())
	r.scaling("UpdateAutoScalingGroup", "LaunchTemplate.LaunchTemplateId="+other.templateID, "LaunchTemplate.Version=2")
	r.wantDrift("not launched from the launch template " + other.name)
}

// policy returns the parameters of a mixed instances policy.
func (r *rig) policy(parameters ...string) []string {
	all := append([]string{"LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateId=" + r.templateID}, parameters...)
	for i := range all {
		all[i] = "MixedInstancesPolicy." + strings.Replace(all[i], "Overrides.", "LaunchTemplate.Overrides.member.", 1)
	}
	return all
}

// edit plays a part of a group that moto does not store.
func edit(xml string) fault {
	return on("DescribeAutoScalingGroups", func(_ request, next func() response) response {
		answer := next()
		answer.body = strings.Replace(answer.body, "<MinSize>", xml+"<MinSize>", 1)
		return answer
	})
}

func TestRefusedGroups(t *testing.T) {
	t.Parallel()
	suspend := func(process string) func(*rig) {
		return func(r *rig) { r.scaling("SuspendProcesses", "ScalingProcesses.member.1="+process) }
	}
	mixed := func(parameters ...string) func(*rig) {
		return func(r *rig) { r.scaling("UpdateAutoScalingGroup", r.policy(parameters...)...) }
	}
	for words, arrange := range map[string]func(*rig){
		"EKS managed node group blue, which rolls itself": func(r *rig) { r.tagGroup("eks:nodegroup-name", "blue", true) },
		"Launch suspended":    suspend("Launch"),
		"Terminate suspended": suspend("Terminate"),
		"AddToLoadBalancer suspended": func(r *rig) {
			suspend("AddToLoadBalancer")(r)
			r.play(edit("<TrafficSources><member><Identifier>web</Identifier></member></TrafficSources>"))
		},
		"instance weights":    mixed("Overrides.1.InstanceType=m5.large", "Overrides.1.WeightedCapacity=2"),
		"by their attributes": mixed("Overrides.1.InstanceRequirements.VCpuCount.Min=2", "Overrides.1.InstanceRequirements.MemoryMiB.Min=4096"),
		"Delete in progress":  func(r *rig) { r.play(edit("<Status>Delete in progress</Status>")) },
		"Capacity Reservation": func(r *rig) {
			r.play(edit("<CapacityReservationSpecification><CapacityReservationPreference>capacity-reservations-only</CapacityReservationPreference></CapacityReservationSpecification>"))
		},
		"no launch template to use": func(r *rig) {
			r.scaling("UpdateAutoScalingGroup", "LaunchTemplate.LaunchTemplateId="+r.templateID, "LaunchTemplate.Version=7")
		},
		"launch configuration legacy": func(r *rig) {
			member := r.born()[0].ID
			r.scaling("DetachInstances", "InstanceIds.member.1="+member, "ShouldDecrementDesiredCapacity=true")
			r.must(ask(nil, serviceScaling, "CreateLaunchConfiguration", "LaunchConfigurationName=legacy", "ImageId=ami-00000001", "InstanceType=m5.large"))
			r.name += "-legacy"
			r.createGroup(sizes{0, 0, 2}, "", "LaunchConfigurationName=legacy")
			r.scaling("AttachInstances", "InstanceIds.member.1="+member)
		},
	} {
		t.Run(words, func(t *testing.T) {
			r := newRig(t, sizes{0, 1, 2})
			arrange(r)
			order, _ := r.replacing(0)
			refusal := r.inspect().Entries[order.Like.NodeUID].Refusal
			if refusal == nil || refusal.Object != "AutoScalingGroup "+r.name || !strings.Contains(refusal.Message, words) || refusal.Remedy == "" {
				t.Errorf("the refusal is %+v", refusal)
			}
			r.want(fleet.Refused, words, r.open(nil).Create, order)
			r.restore()
			r.wantNoChanges()
		})
	}
}

func (r *rig) wantNoChanges() {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, sent := range r.log {
		if sent.changes() {
			r.t.Errorf("Refit has sent %v", sent.Values)
		}
	}
}

func TestInstancesThatAreNotRefitsStay(t *testing.T) {
	t.Parallel()
	for words, arrange := range map[string]func(r *rig, id string){
		"EKS managed node group": func(r *rig, _ string) { r.tagGroup("eks:nodegroup-name", "blue", true) },
		"on standby": func(r *rig, id string) {
			r.scaling("EnterStandby", "InstanceIds.member.1="+id, "ShouldDecrementDesiredCapacity=true")
		},
		"not one of the rollout's groups": func(r *rig, _ string) { r.name = "another" },
	} {
		t.Run(words, func(t *testing.T) {
			r := newRig(t, sizes{0, 1, 2})
			_, removal := r.replacing(0)
			arrange(r, removal.Machine.Name)
			if refusal := r.inspect().Entries[removal.Machine.NodeUID].Refusal; refusal == nil || !strings.Contains(refusal.Message, words) {
				t.Errorf("the refusal is %+v", refusal)
			}
			r.want(fleet.Refused, words, r.open(nil).Delete, removal)
			r.wantNoChanges()
		})
	}
	t.Run("detached", func(t *testing.T) {
		r := newRig(t, sizes{0, 1, 2})
		_, removal := r.replacing(0)
		r.scaling("DetachInstances", "InstanceIds.member.1="+removal.Machine.Name, "ShouldDecrementDesiredCapacity=true")
		// AWS does this by itself.
		r.must(ask(nil, serviceEC2, "DeleteTags", "ResourceId.1="+removal.Machine.Name, "Tag.1.Key=aws:autoscaling:groupName"))
		if refusal := r.inspect().Entries[removal.Machine.NodeUID].Refusal; refusal == nil || !strings.Contains(refusal.Message, "in no Auto Scaling group") {
			t.Errorf("the refusal is %+v", refusal)
		}
		r.want(fleet.Refused, "detached", r.open(nil).Delete, removal)
		r.wantNoChanges()
	})
}

func TestFaultsOfSetUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, sizes{0, 1, 2})
	if _, err := awsautoscaling.New(t.Context(), api.AWSAutoScaling{Groups: []string{r.name}}); err == nil || !strings.Contains(err.Error(), "AWS_REGION") {
		t.Errorf("without a region the error is %v", err)
	}

	r.play(edit("<MaxInstanceLifetime>86400</MaxInstanceLifetime>"))
	elsewhere := api.Machine{Node: "elsewhere", NodeUID: "elsewhere", ProviderID: "aws:///us-east-1a/i-0123456789abcdef0"}
	inventory, err := r.open(nil, "misspelt").Inspect(t.Context(), []api.Machine{elsewhere})
	r.must(err)
	if w := inventory.Warnings; len(w) != 2 || w[0].Message != "does not exist in "+region || !strings.Contains(w[1].Message, "maximum instance lifetime") {
		t.Errorf("the warnings are %+v", w)
	}
	if refusal := inventory.Entries[elsewhere.NodeUID].Refusal; refusal == nil || !strings.Contains(refusal.Message, "does not list in "+region) {
		t.Errorf("the refusal is %+v", refusal)
	}

	r.play(on("RunInstances", failWith(http.StatusForbidden, "UnauthorizedOperation", "no iam:PassRole")))
	p := r.open(nil)
	order, _ := r.replacing(0)
	r.want(fleet.Refused, "RunInstances: UnauthorizedOperation: no iam:PassRole", p.Create, order)
	r.finish(p.Cancel, order)

	r.play(on("AttachInstances", failWith(http.StatusForbidden, "AccessDenied", "not this group")))
	order, _ = r.replacing(0)
	r.want(fleet.Refused, "AttachInstances: AccessDenied: not this group", p.Create, order)
	r.finish(p.Cancel, order)
	r.restore()
	r.wantGroup(sizes{0, 1, 2})
}
