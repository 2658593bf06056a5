package audit

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const reconnectDelay = 100 * time.Millisecond

// change has a nil before for a new object, and a nil after for a deleted one.
type change[T any] struct {
	before, after T
}

// mirror follows one resource. Unlike an informer's cache, it holds exactly
// what its handler has been told, and takes a new list in one step. The handler
// therefore sees only states that the cluster really was in.
type mirror[T metav1.Object] struct {
	source *cache.ListWatch
	// mu guards version and objects, and is held while changed runs.
	mu      *sync.Mutex
	version string
	objects map[types.UID]T
	changed func([]change[T])
}

// follow carries on from the first load until the context ends. Any failure,
// such as a restart of the API server, leads to a new list.
func (m *mirror[T]) follow(ctx context.Context) {
	for loaded := true; ; loaded = m.load(ctx) == nil {
		if loaded {
			m.watch(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(reconnectDelay):
		}
	}
}

func (m *mirror[T]) watch(ctx context.Context) {
	w, err := m.source.WatchWithContext(ctx, metav1.ListOptions{ResourceVersion: m.version})
	if err != nil {
		return
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		object, ok := event.Object.(T)
		if !ok {
			return
		}
		m.apply(object, event.Type == watch.Deleted)
	}
}

func (m *mirror[T]) apply(object T, deleted bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.version = object.GetResourceVersion()
	c := change[T]{before: m.objects[object.GetUID()]}
	if deleted {
		delete(m.objects, object.GetUID())
	} else {
		c.after, m.objects[object.GetUID()] = object, object
	}
	m.changed([]change[T]{c})
}

func (m *mirror[T]) load(ctx context.Context) error {
	objects, version, err := m.list(ctx)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var changes []change[T]
	for uid, before := range m.objects {
		if _, kept := objects[uid]; !kept {
			changes = append(changes, change[T]{before: before})
		}
	}
	for uid, after := range objects {
		changes = append(changes, change[T]{before: m.objects[uid], after: after})
	}
	m.objects, m.version = objects, version
	m.changed(changes)
	return nil
}

func (m *mirror[T]) list(ctx context.Context) (objects map[types.UID]T, version string, err error) {
	list, err := m.source.ListWithContext(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", err
	}
	objects = map[types.UID]T{}
	if err := meta.EachListItem(list, func(item runtime.Object) error {
		object, ok := item.(T)
		if !ok {
			return fmt.Errorf("a list holds an unexpected %T", item)
		}
		objects[object.GetUID()] = object
		return nil
	}); err != nil {
		return nil, "", err
	}
	version, err = meta.NewAccessor().ResourceVersion(list)
	return objects, version, err
}

// caughtUp lists the resource, and returns a check of whether the mirror has
// got that far.
func (m *mirror[T]) caughtUp(ctx context.Context) (func(context.Context) error, error) {
	listed, version, err := m.list(ctx)
	if err != nil {
		return nil, err
	}
	return func(context.Context) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		same := func(a, b T) bool { return a.GetResourceVersion() == b.GetResourceVersion() }
		if !atLeast(m.version, version) && !maps.EqualFunc(m.objects, listed, same) {
			return fmt.Errorf("a watch is at version %s of %s", m.version, version)
		}
		return nil
	}, nil
}

// atLeast orders resource versions, which etcd makes numbers. It is true if
// either is unknown.
func atLeast(version, other string) bool {
	a, errA := strconv.ParseUint(version, 10, 64)
	b, errB := strconv.ParseUint(other, 10, 64)
	return errA != nil || errB != nil || a >= b
}
