package clusterapi

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Cluster API's keys.
const (
	labelCluster       = "cluster.x-k8s.io/cluster-name"
	labelDeployment    = "cluster.x-k8s.io/deployment-name"
	labelControlPlane  = "cluster.x-k8s.io/control-plane"
	labelTopologyName  = "topology.cluster.x-k8s.io/deployment-name"
	keyPaused          = "cluster.x-k8s.io/paused"
	keyRevision        = "machinedeployment.clusters.x-k8s.io/revision"
	keyAutoscalerLimit = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"

	// pausedByRefit is the value that marks keyPaused as Refit's.
	pausedByRefit = "refit.dev"
)

// object is what Refit reads of every kind of cluster.x-k8s.io/v1beta2.
type object struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            status `json:"status"`
}

type status struct {
	Conditions []metav1.Condition `json:"conditions"`
	// NodeRef is a Machine's.
	NodeRef struct {
		Name string `json:"name"`
	} `json:"nodeRef"`
	// Deprecated is still the only place for some failures.
	Deprecated struct {
		V1Beta1 struct {
			Conditions     []metav1.Condition `json:"conditions"`
			FailureMessage string             `json:"failureMessage"`
		} `json:"v1beta1"`
	} `json:"deprecated"`
}

type cluster struct {
	object
	Spec struct {
		Paused   bool `json:"paused"`
		Topology struct {
			Workers struct {
				MachineDeployments []topologyWorkers `json:"machineDeployments"`
			} `json:"workers"`
		} `json:"topology"`
	} `json:"spec"`
}

type topologyWorkers struct {
	Name     string `json:"name"`
	Replicas *int   `json:"replicas"`
}

type deployment struct {
	object
	Spec struct {
		ClusterName string   `json:"clusterName"`
		Replicas    int      `json:"replicas"`
		Paused      bool     `json:"paused"`
		Template    template `json:"template"`
		Rollout     struct {
			After    metav1.Time `json:"after"`
			Strategy struct {
				Type string `json:"type"`
			} `json:"strategy"`
		} `json:"rollout"`
	} `json:"spec"`
}

type machineSet struct {
	object
	Spec struct {
		Replicas int      `json:"replicas"`
		Template template `json:"template"`
	} `json:"spec"`
}

type machine struct {
	object
	Spec struct {
		ProviderID string `json:"providerID"`
	} `json:"spec"`
}

// template has only the fields for which Cluster API makes new Machines. It changes the others in place.
type template struct {
	Spec struct {
		Version        string    `json:"version"`
		FailureDomain  string    `json:"failureDomain"`
		Infrastructure reference `json:"infrastructureRef"`
		Bootstrap      struct {
			Config reference `json:"configRef"`
			Secret string    `json:"dataSecretName"`
		} `json:"bootstrap"`
	} `json:"spec"`
}

type reference struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

func (o *object) deleting() bool { return o.DeletionTimestamp != nil }

func (o *object) paused() bool { return metav1.HasAnnotation(o.ObjectMeta, keyPaused) }

func (o *object) pausedByOthers() bool {
	return o.paused() && o.Annotations[keyPaused] != pausedByRefit
}

// still reports whether the object's controller has stopped acting on it. It sets the
// condition in a pass of its own, after the last one that could change something.
func (o *object) still() bool {
	return o.paused() && meta.IsStatusConditionTrue(o.Status.Conditions, "Paused")
}

// seen reports whether the cache that Cluster API's controllers share has this generation.
// Unlike status.observedGeneration, conditions say so also after a pass that failed or was paused.
func (o *object) seen() bool {
	return slices.ContainsFunc(o.Status.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration >= o.Generation })
}

// title names an object as fleet.Objection does.
func (o *object) title(kind string) string { return kind + " " + o.Namespace + "/" + o.Name }
