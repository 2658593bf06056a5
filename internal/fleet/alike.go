package fleet

import (
	"maps"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// maxModels bounds the owners that a PodMaker remembers. It does not hear of those that are gone.
const maxModels = 10_000

// PodMaker makes pods that share with a sibling what the two have in common, which is most of their memory.
// The zero value is ready, for any number of goroutines.
type PodMaker struct {
	mu     sync.Mutex
	models map[types.UID]*Pod
}

// New is NewPod.
func (m *PodMaker) New(object *corev1.Pod) *Pod {
	p := NewPod(object)
	m.mu.Lock()
	defer m.mu.Unlock()
	if model := m.models[p.Owner.UID]; model != nil {
		p.shareWith(model)
	} else if m.models == nil || len(m.models) >= maxModels {
		m.models = map[types.UID]*Pod{}
	}
	m.models[p.Owner.UID] = p
	return p
}

func (p *Pod) shareWith(model *Pod) {
	if maps.Equal(p.Labels, model.Labels) {
		p.Labels = model.Labels
	}
	if maps.Equal(p.Needs.Requests, model.Needs.Requests) {
		p.Needs.Requests = model.Needs.Requests
	}
	share(&p.Namespace, &model.Namespace)
	share(&p.Owner, &model.Owner)
	share(&p.Needs.Scheduler, &model.Needs.Scheduler)
	share(&p.Needs.NodeSelector, &model.Needs.NodeSelector)
	share(&p.Needs.Affinity, &model.Needs.Affinity)
	share(&p.Needs.Tolerations, &model.Needs.Tolerations)
	share(&p.Needs.Spread, &model.Needs.Spread)
	share(&p.Needs.HostPorts, &model.Needs.HostPorts)
}

func share[T any](own, other *T) {
	if reflect.DeepEqual(own, other) {
		*own = *other
	}
}
