package clusterapi

import (
	"encoding/json"
	"fmt"
	"maps"
)

const (
	// keyLedger on a MachineDeployment holds a ledger. Cluster API copies it to the MachineSets, where it means nothing.
	keyLedger = "refit.dev/requests"
	// keyHolds on a MachineSet holds its holds.
	keyHolds = "refit.dev/removals"
)

// ledger has the open requests of all rollouts on one MachineDeployment.
type ledger struct {
	// Requests are by ID.
	Requests map[string]request `json:"requests"`
	// Known tells the Machines that are not for any order that still waits.
	Known watermark `json:"known,omitzero"`
}

type request struct {
	Rollout string `json:"rollout"`
	Stage   stage  `json:"stage"`
	// Order means that the request has raised the replicas.
	Order bool `json:"order,omitempty"`
	// Machine is empty while an order waits for one.
	Machine string `json:"machine,omitempty"`
	// Lost is an order's first Machine, if somebody else has removed that.
	// Machine is then the one that Cluster API has made in its place.
	Lost string `json:"lost,omitempty"`
}

func (l ledger) removes(machine string) bool {
	for _, r := range l.Requests {
		if r.Stage != ordered && r.Machine == machine {
			return true
		}
	}
	return false
}

type stage string

const (
	// ordered is an order that stands.
	ordered stage = "Ordered"
	// leaving is a removal or a cancelled order that keeps the MachineDeployment paused.
	leaving stage = "Leaving"
	// left has made its last change to the replicas. It stays until its Machine is gone.
	left stage = "Left"
)

// holds are the requests that shrink one MachineSet, by ID.
type holds map[string]hold

// hold keeps its MachineSet paused until it has lowered the replicas.
type hold struct {
	Machine string `json:"machine,omitempty"`
	Lowered bool   `json:"lowered,omitempty"`
}

func decode(o *object, kind, key string, into any) error {
	text, ok := o.Annotations[key]
	if !ok {
		return nil
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		return fmt.Errorf("the annotation %s of %s cannot be read: %w", key, o.title(kind), err)
	}
	return nil
}

func with[V any](m map[string]V, id string, value V) map[string]V {
	changed := without(m, id)
	changed[id] = value
	return changed
}

func without[V any](m map[string]V, id string) map[string]V {
	changed := map[string]V{}
	maps.Copy(changed, m)
	delete(changed, id)
	return changed
}

// ledgerEdit stores a ledger together with the pause that it calls for and a change to the replicas.
func ledgerEdit(d *deployment, l ledger, delta int) edit {
	pause, orders := false, false
	for _, r := range l.Requests {
		pause, orders = pause || r.Stage == leaving, orders || r.Order
	}
	if !orders {
		l.Known = watermark{}
	}
	return storing(&d.object, keyLedger, l, len(l.Requests) > 0, pause).scaled(d.Spec.Replicas, delta)
}

// holdsEdit is like ledgerEdit.
func holdsEdit(s *machineSet, h holds, delta int) edit {
	pause := false
	for _, one := range h {
		pause = pause || !one.Lowered
	}
	return storing(&s.object, keyHolds, h, len(h) > 0, pause).scaled(s.Spec.Replicas, delta)
}

// storing never replaces or lifts somebody else's pause.
func storing[T ledger | holds](o *object, key string, value T, present, pause bool) edit {
	e := edit{annotations: map[string]*string{key: nil}}
	if present {
		text, _ := json.Marshal(value) // Neither type has a field that could fail.
		e.annotations[key] = new(string(text))
	}
	switch {
	case o.pausedByOthers():
	case pause:
		e.annotations[keyPaused] = new(pausedByRefit)
	case o.paused():
		e.annotations[keyPaused] = nil
	}
	return e
}

func (e edit) scaled(replicas, delta int) edit {
	if delta != 0 {
		e.replicas = new(replicas + delta)
	}
	return e
}
