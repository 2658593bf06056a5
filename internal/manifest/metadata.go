package manifest

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/input"
)

const (
	pathMetadata    path = "metadata"
	pathName        path = "metadata.name"
	pathLabels      path = "metadata.labels"
	pathAnnotations path = "metadata.annotations"

	labelForm = `at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end`
)

// clusterMetadata belongs to one copy of an object in one cluster. A namespace
// is among it because Kustomize adds one, which the API server ignores too.
var clusterMetadata = []string{
	"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers", "generateName",
	"generation", "managedFields", "namespace", "ownerReferences", "resourceVersion", "selfLink", "uid",
}

// isClusterState reports whether a field is one that kubectl get prints and Load drops.
func isClusterState(parent path, name string) bool {
	return parent == "" && name == "status" || parent == pathMetadata && slices.Contains(clusterMetadata, name)
}

// metadataSchema describes what a CRD leaves to the API server.
func metadataSchema() schema {
	dictionary := schema{
		Type:                 typeObject,
		AdditionalProperties: &apiextensions.JSONSchemaPropsOrBool{Allows: true, Schema: &schema{Type: typeString}},
	}
	return schema{
		Type:       typeObject,
		Required:   []string{"name"},
		Properties: map[string]schema{"name": {Type: typeString}, "labels": dictionary, "annotations": dictionary},
	}
}

// dropRecords removes the annotations that tools wrote on the cluster's copy.
// Applying an old dump must not bring back its pause, abort, retry or rollback.
func dropRecords(meta *metav1.ObjectMeta) {
	for _, key := range []string{
		corev1.LastAppliedConfigAnnotation,
		api.AnnotationPaused, api.AnnotationAborted, api.AnnotationRetry, api.AnnotationRequest, api.AnnotationRolledBack,
		api.AnnotationApproved, api.AnnotationApprovedBy,
	} {
		delete(meta.Annotations, key)
	}
}

func checkMetadata(meta *metav1.ObjectMeta, l lines) error {
	if len(validation.IsDNS1123Subdomain(meta.Name)) > 0 {
		return l.problem(pathName, `%s is not a valid name: use at most 63 lower-case letters, digits, "-" and ".", with a letter or digit at each end`, input.Quote(meta.Name))
	}
	if err := checkLabels(meta.Labels, pathLabels, l); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(meta.Annotations)) {
		// Unlike a label's, an annotation's prefix may have capitals.
		if err := checkKey(strings.ToLower(key), pathAnnotations.Key(input.Clip(key)), l); err != nil {
			return err
		}
	}
	if err := apivalidation.ValidateAnnotationsSize(meta.Annotations); err != nil {
		return l.problem(pathAnnotations, "%v", err)
	}
	return nil
}

func checkLabels(labels map[string]string, at path, l lines) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if err := checkKey(key, at.Key(input.Clip(key)), l); err != nil {
			return err
		}
		if err := checkLabelValue(labels[key], at.Key(input.Clip(key)), l); err != nil {
			return err
		}
	}
	return nil
}

func checkKey(key string, at path, l lines) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return l.problem(at, "%s is not a valid key: after an optional prefix such as example.com/, use %s", input.Quote(key), labelForm)
	}
	return nil
}

func checkLabelValue(value string, at path, l lines) error {
	if len(validation.IsValidLabelValue(value)) > 0 {
		return l.problem(at, "%s is not a valid label value: use %s", input.Quote(value), labelForm)
	}
	return nil
}
