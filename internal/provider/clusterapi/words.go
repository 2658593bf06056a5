package clusterapi

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/fleet"
)

const wordsLimit = 600

// words puts Cluster API's text, which often is a list of several lines, on one.
func words(text string) string {
	return fleet.Text(strings.Join(strings.Fields(strings.ReplaceAll(text, "\n* ", " ")), " "), wordsLimit)
}

// whyNoNode gives the conditions of a Machine that has not joined, in the order in which they are met.
func whyNoNode(m *machine) string {
	var causes []string
	for _, kind := range []string{"BootstrapConfigReady", "InfrastructureReady", "NodeHealthy"} {
		if c := meta.FindStatusCondition(m.Status.Conditions, kind); c != nil && c.Status != metav1.ConditionTrue && c.Message != "" {
			causes = append(causes, kind+": "+c.Message)
		}
	}
	return explained(m.title("Machine")+" has no node yet", causes)
}

func whyNotGone(m *machine) string {
	var causes []string
	if c := meta.FindStatusCondition(m.Status.Conditions, "Deleting"); c != nil && c.Message != "" {
		causes = append(causes, c.Message)
	}
	return explained(m.title("Machine")+" is being deleted", causes)
}

// whyNoMachine says what keeps a group from making the Machine of an order.
func (g *group) whyNoMachine() string {
	causes := blockers(&g.object)
	if o := halted(g.deployment, nil); o != nil {
		causes = append(causes, sentence(o))
	}
	for _, s := range g.sets {
		if g.vacancies(s, "") > 0 {
			causes = append(causes, blockers(&s.object)...)
		}
		if o := pause(&s.object, "MachineSet"); o != nil {
			causes = append(causes, sentence(o))
		}
	}
	if slices.ContainsFunc(g.members, func(m *metav1.ObjectMeta) bool { return m.DeletionTimestamp != nil }) {
		causes = append(causes, "Machines that are being deleted count towards its replicas until they are gone")
	}
	slices.Sort(causes)
	return explained(g.title("MachineDeployment")+" has not made the Machine yet", slices.Compact(causes))
}

// blockers gives the reasons that a MachineDeployment or MachineSet has for not growing, without its counts.
func blockers(o *object) (causes []string) {
	if c := meta.FindStatusCondition(o.Status.Conditions, "ScalingUp"); c != nil {
		if _, cause, blocked := strings.Cut(c.Message, " blocked because"); blocked {
			causes = append(causes, words(strings.TrimPrefix(cause, ":")))
		}
	}
	if c := meta.FindStatusCondition(o.Status.Deprecated.V1Beta1.Conditions, "MachinesCreated"); c != nil && c.Status == metav1.ConditionFalse && c.Message != "" {
		causes = append(causes, c.Message)
	}
	if c := meta.FindStatusCondition(o.Status.Conditions, "Paused"); c != nil && c.Status == metav1.ConditionTrue && strings.HasPrefix(c.Message, "Cluster ") {
		causes = append(causes, "its Cluster is paused")
	}
	return causes
}

func explained(fact string, causes []string) string {
	if len(causes) == 0 {
		return fact
	}
	return words(fact + ": " + strings.Join(causes, "; "))
}
