package clusterapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var (
	// errChanged means that a write was not made, because what it was decided on is out of date.
	errChanged = errors.New("the object has changed")
	// errAltered ends a request: without its record, each repeat would change the replicas again.
	errAltered = errors.New("an admission webhook or policy has altered Refit's annotations")
)

// edit is a change to one object. A nil annotation is removed.
type edit struct {
	annotations map[string]*string
	replicas    *int
}

func (e edit) shownBy(annotations map[string]string) bool {
	for key, value := range e.annotations {
		if stored, present := annotations[key]; present != (value != nil) || (present && stored != *value) {
			return false
		}
	}
	return true
}

// patch makes an edit only if the object's spec and annotations are as they were read. Controllers
// write statuses all the time in a large group, so a conflict alone does not undo the decision.
func (c *client) patch(ctx context.Context, resource string, read *object, e edit) error {
	for version := read.ResourceVersion; ; {
		body := map[string]any{"metadata": map[string]any{"resourceVersion": version, "annotations": e.annotations}}
		if e.replicas != nil {
			body["spec"] = map[string]int{"replicas": *e.replicas}
		}
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		stored, err := c.resource(resource).Patch(ctx, read.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: fieldManager})
		if err == nil && !e.shownBy(stored.GetAnnotations()) {
			return fmt.Errorf("patch %s: %w", read.title(resource), errAltered)
		}
		if !apierrors.IsConflict(err) {
			return writeFailed("patch", resource, read, err)
		}
		now, err := find[object](ctx, c, resource, read.Name)
		if err != nil {
			return err
		}
		if now == nil || now.UID != read.UID || now.Generation != read.Generation || !maps.Equal(now.Annotations, read.Annotations) {
			return errChanged
		}
		version = now.ResourceVersion
	}
}

func (c *client) deleteMachine(ctx context.Context, m *machine, dryRun ...string) error {
	err := c.resource(machines).Delete(ctx, m.Name, metav1.DeleteOptions{DryRun: dryRun, Preconditions: &metav1.Preconditions{UID: &m.UID}})
	return writeFailed("delete", machines, &m.object, err)
}

func writeFailed(verb, resource string, o *object, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return errChanged
	}
	return fmt.Errorf("%s %s: %w", verb, o.title(resource), err)
}
