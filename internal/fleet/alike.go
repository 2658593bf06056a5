package fleet

import (
	"encoding/json"
	"maps"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// maxKnown bounds what a PodMaker remembers of each sort. It does not hear of what is gone.
const maxKnown = 10_000

// PodMaker makes pods that share what they have in common, which is most of their memory. A decision then
// finds it in the processor's cache, and can tell by its address that it has seen it before.
// The zero value is ready, for any number of goroutines.
type PodMaker struct {
	mu sync.Mutex
	// models holds each owner's latest pod.
	models known[types.UID, *Pod]
	words  known[string, string]
	// These are by their JSON. Many workloads have the same.
	requests    known[string, Resources]
	selectors   known[string, map[string]string]
	tolerations known[string, []corev1.Toleration]
}

// New is NewPod.
func (m *PodMaker) New(object *corev1.Pod) *Pod {
	p := NewPod(object)
	m.mu.Lock()
	defer m.mu.Unlock()
	model := m.models[p.Owner.UID]
	if model == nil {
		model = &Pod{}
	}
	for _, word := range [...]*string{&p.Node, &p.Namespace, &p.Needs.Scheduler, &p.Owner.Kind, (*string)(&p.Phase)} {
		*word = m.words.first(*word, *word)
	}
	if maps.Equal(p.Labels, model.Labels) {
		p.Labels = model.Labels
	}
	share(&p.Owner, &model.Owner)
	share(&p.Needs.Affinity, &model.Needs.Affinity)
	share(&p.Needs.Spread, &model.Needs.Spread)
	share(&p.Needs.HostPorts, &model.Needs.HostPorts)
	shareWidely(&p.Needs.Requests, &model.Needs.Requests, &m.requests)
	shareWidely(&p.Needs.NodeSelector, &model.Needs.NodeSelector, &m.selectors)
	shareWidely(&p.Needs.Tolerations, &model.Needs.Tolerations, &m.tolerations)
	m.models.set(p.Owner.UID, p)
	return p
}

// share reports whether the two were equal.
func share[T any](own, other *T) bool {
	equal := reflect.DeepEqual(own, other)
	if equal {
		*own = *other
	}
	return equal
}

// shareWidely turns to other workloads where a sibling has nothing to share.
func shareWidely[T any](own, siblings *T, others *known[string, T]) {
	if !share(own, siblings) {
		// The text only finds a candidate, so one that cannot be encoded does no harm.
		text, _ := json.Marshal(own)
		first := others.first(string(text), *own)
		share(own, &first)
	}
}

// known is a map that starts afresh when it is full.
type known[K comparable, V any] map[K]V

func (k *known[K, V]) set(key K, value V) {
	if _, has := (*k)[key]; !has && (*k == nil || len(*k) >= maxKnown) {
		*k = known[K, V]{}
	}
	(*k)[key] = value
}

// first returns the value that a key was first given.
func (k *known[K, V]) first(key K, value V) V {
	if earlier, has := (*k)[key]; has {
		return earlier
	}
	k.set(key, value)
	return value
}
