package clusterapi

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/fleet"
)

// unfit objects to a MachineDeployment whose set-up must change before Refit can replace its Machines.
func unfit(d *deployment, c *cluster) *fleet.Objection {
	self := d.title("MachineDeployment")
	switch workers := topologyOf(d, c); {
	case d.deleting():
		return &fleet.Objection{Object: self, Message: "it is being deleted", Remedy: "take it out of replace.clusterAPI.machineDeployments"}
	case c == nil:
		return &fleet.Objection{Object: self, Message: "its Cluster " + d.Spec.ClusterName + " does not exist", Remedy: "create the Cluster"}
	case d.Spec.Rollout.Strategy.Type != "OnDelete":
		remedy := "set spec.rollout.strategy to {type: OnDelete} before you change the template"
		if workers != nil {
			remedy = fmt.Sprintf("set rollout.strategy to {type: OnDelete} for %s in spec.topology.workers.machineDeployments of %s", workers.Name, c.title("Cluster"))
		}
		return &fleet.Objection{Object: self, Message: "its rollout strategy is not OnDelete, so Cluster API replaces its Machines by itself", Remedy: remedy}
	case workers != nil && workers.Replicas != nil:
		return &fleet.Objection{
			Object:  c.title("Cluster"),
			Message: fmt.Sprintf("its topology sets the replicas of MachineDeployment %s, and would undo each change that Refit makes to them", d.Name),
			Remedy:  fmt.Sprintf("remove replicas from %s in spec.topology.workers.machineDeployments, but first give the MachineDeployment's replicas another owner, or they fall to 1", workers.Name),
		}
	}
	return nil
}

func topologyOf(d *deployment, c *cluster) *topologyWorkers {
	if c == nil {
		return nil
	}
	all := c.Spec.Topology.Workers.MachineDeployments
	if i := slices.IndexFunc(all, func(w topologyWorkers) bool { return w.Name == d.Labels[labelTopologyName] }); i >= 0 {
		return &all[i]
	}
	return nil
}

// halted objects to somebody else's pause of a MachineDeployment, or of its Cluster if that is given.
func halted(d *deployment, c *cluster) *fleet.Objection {
	switch {
	case c != nil && c.Spec.Paused:
		return &fleet.Objection{Object: c.title("Cluster"), Message: "it is paused", Remedy: "set its spec.paused to false"}
	case d.Spec.Paused:
		return &fleet.Objection{Object: d.title("MachineDeployment"), Message: "it is paused", Remedy: "set its spec.paused to false"}
	}
	return pause(&d.object, "MachineDeployment")
}

func haltedMachine(s *machineSet, m *machine) *fleet.Objection {
	if o := pause(&s.object, "MachineSet"); o != nil {
		return o
	}
	return pause(&m.object, "Machine")
}

func pause(o *object, kind string) *fleet.Objection {
	if !o.pausedByOthers() {
		return nil
	}
	return &fleet.Objection{Object: o.title(kind), Message: "it is paused", Remedy: "remove its annotation " + keyPaused}
}

// outsider objects to a Machine that none of the named MachineDeployments owns.
func outsider(m *machine) *fleet.Objection {
	o := &fleet.Objection{Object: m.title("Machine"), Message: "it belongs to no MachineDeployment", Remedy: "leave its node out of nodeSelector"}
	if metav1.HasLabel(m.ObjectMeta, labelControlPlane) {
		o.Message = "it is part of the control plane, which its own provider replaces"
	} else if name := m.Labels[labelDeployment]; name != "" {
		o.Message = "it belongs to MachineDeployment " + name + ", which the rollout does not name"
		o.Remedy += ", or add " + name + " to replace.clusterAPI.machineDeployments"
	}
	return o
}

// going objects to a Machine that somebody else is deleting. Cluster API replaces that one.
func going(m *machine, d *deployment) *fleet.Objection {
	var l ledger
	if err := decode(&d.object, "MachineDeployment", keyLedger, &l); err != nil {
		return &fleet.Objection{Object: d.title("MachineDeployment"), Message: words(err.Error()), Remedy: "check its replicas, and remove the annotation"}
	}
	if !m.deleting() || l.removes(m.Name) {
		return nil
	}
	return &fleet.Objection{Object: m.title("Machine"), Message: "it is being deleted already", Remedy: "wait until it is gone"}
}

// rivals warns of others who set a MachineDeployment's replicas.
func rivals(d *deployment) (warnings []fleet.Objection) {
	self := d.title("MachineDeployment")
	if metav1.HasAnnotation(d.ObjectMeta, keyAutoscalerLimit) {
		warnings = append(warnings, fleet.Objection{
			Object:  self,
			Message: "the cluster autoscaler scales it too, and counts Refit's new Machines towards its maximum size",
			Remedy:  "leave room for maxSurge in the annotation " + keyAutoscalerLimit,
		})
	}
	if applier := replicasApplier(d); applier != "" {
		warnings = append(warnings, fleet.Objection{
			Object:  self,
			Message: applier + " sets its replicas. If it does so during a replacement, Cluster API removes Machines of its own choice",
			Remedy:  "apply nothing to it during the rollout, or have that tool leave spec.replicas alone",
		})
	}
	return warnings
}

// replicasApplier names who has applied a manifest with spec.replicas, on the server or on the client.
func replicasApplier(d *deployment) string {
	for _, entry := range d.ManagedFields {
		var owned struct {
			Spec struct {
				Replicas *struct{} `json:"f:replicas"`
			} `json:"f:spec"`
		}
		if entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil &&
			json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil && owned.Spec.Replicas != nil {
			return words(entry.Manager)
		}
	}
	var applied struct {
		Spec struct {
			Replicas *int `json:"replicas"`
		} `json:"spec"`
	}
	if json.Unmarshal([]byte(d.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) == nil && applied.Spec.Replicas != nil {
		return "the manifest that was last applied"
	}
	return ""
}

func sentence(o *fleet.Objection) string { return o.Object + ": " + o.Message + "; " + o.Remedy }
