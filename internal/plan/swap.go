package plan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// swap is an attempt that makes or removes machines, for as long as its record has
// the finalizer. The record is the authority for the machines, since it outlives
// their nodes. Claims only drain.
type swap struct {
	pool *pool
	// record is the NodeUpgrade as this decision leaves it, and Replacement part of that.
	record *api.NodeUpgrade
	*api.Replacement
	// old is the node that goes, while it exists.
	old    *member
	orders []*order
	// voice stands for the swap in the status where its old node cannot.
	voice *member
	// calls and retired are due once the record is stored as it is.
	calls   []Call
	retired []*fleet.Node
	// removing means that the provider is at work on the old machine.
	removing bool
}

// order is one new machine of a swap.
type order struct {
	*api.Order
	swap *swap
	// member is its node, once that has joined.
	member *member
	// impostor is a node that the provider has named, and that was there before the order.
	impostor *fleet.Node
}

func newSwap(pl *pool, u *api.NodeUpgrade) *swap {
	s := &swap{pool: pl, record: u, Replacement: u.Status.Replacement}
	s.voice = &member{pool: pl, node: &node{Node: &fleet.Node{Name: u.Spec.Node, UID: u.Spec.NodeUID}, swap: s}}
	for i := range s.Orders {
		s.orders = append(s.orders, &order{Order: &s.Orders[i], swap: s})
	}
	pl.swaps = append(pl.swaps, s)
	return s
}

// indexSwaps finds the open swaps in the history, and their nodes.
func (p *pass) indexSwaps(pl *pool) {
	for uid := range pl.eventful {
		attempts := pl.history[uid]
		for i, u := range attempts {
			if fleet.Unsettled(u) {
				attempts[i] = u.DeepCopy()
				newSwap(pl, attempts[i])
			}
		}
	}
	slices.SortFunc(pl.swaps, func(a, b *swap) int { return cmp.Compare(a.record.Name, b.record.Name) })
	for _, s := range pl.swaps {
		// One that only waits to be closed has let go of its node.
		if s.Way != api.WayBorrow && !s.settled() {
			p.leaving[s.Old.NodeUID] = s
		}
		for _, o := range s.orders {
			if !o.State.Settled() {
				p.identify(o)
			}
		}
	}
}

// identify takes in what the provider has said of an order's machine, and looks for its node.
func (p *pass) identify(o *order) {
	for _, verb := range []fleet.Verb{fleet.VerbCreate, fleet.VerbCancel} {
		o.Machine = fleet.Learn(o.Machine, p.Pending.Calls[o.swap.key(verb, o.ID)].Reply.Machine)
	}
	// A kubelet whose Node is deleted registers again, with another UID.
	sought := o.Machine
	sought.NodeUID = ""
	for _, n := range p.Fleet.Nodes() {
		switch {
		case !fleet.SameMachine(sought, n.Machine()):
		case !o.swap.predates(n) || n.UID == o.swap.Old.NodeUID || p.arriving[n.UID] != nil:
			o.impostor = n
		default:
			o.Machine, o.impostor, p.arriving[n.UID] = fleet.Learn(n.Machine(), o.Machine), nil, o
			return
		}
	}
}

// predates compares two times of the API server's clock.
func (s *swap) predates(n *fleet.Node) bool {
	return !s.record.CreationTimestamp.IsZero() && !n.Created.Before(s.record.CreationTimestamp.Time)
}

// unannounced reports whether a node may be that of an order whose provider has not named it yet.
func (pl *pool) unannounced(n *node) bool {
	if n.swap != nil || n.order != nil || !slices.ContainsFunc(pl.swaps, func(s *swap) bool {
		return s.predates(n.Node) && slices.ContainsFunc(s.orders, func(o *order) bool {
			return !o.State.Settled() && o.Machine.Node == "" && o.Machine.ProviderID == ""
		})
	}) {
		return false
	}
	return pl.maker(n.UID) == nil
}

// maker returns the attempt that has made a node, if there is one.
func (pl *pool) maker(node types.UID) *api.NodeUpgrade {
	if pl.makers == nil {
		pl.makers = map[types.UID]*api.NodeUpgrade{}
		for _, attempts := range pl.history {
			if u := attempts[len(attempts)-1]; u.Status.Replacement != nil {
				for _, o := range u.Status.Replacement.Orders {
					pl.makers[o.Machine.NodeUID] = u
				}
			}
		}
		delete(pl.makers, "")
	}
	return pl.makers[node]
}

func (p *pass) addOrder(s *swap) {
	// The number of an attempt comes again if old records are deleted, and an ID must not.
	id := fleet.AttemptID(s.record.Spec) + "-" + fleet.Digest(fmt.Sprint(p.Clock.Now.UnixMicro(), len(s.Orders)))[:8]
	s.Orders = append(s.Orders, api.Order{ID: id, State: api.OrderOrdered, At: lifecycle.Stamp(p.Clock.Now)})
	s.orders = append(s.orders, &order{swap: s})
	for i, o := range s.orders {
		o.Order = &s.Orders[i]
	}
	s.await(moving, &api.Wait{Reason: api.ReasonProvisioning, Message: "a new machine is about to be ordered"})
}

func (s *swap) await(h hope, wait *api.Wait) { s.voice.await(h, wait) }

func (s *swap) ended() bool { return s.record.Status.Phase.Ended() }

// claim returns the swap's own claim on the old node, as this decision leaves it.
func (s *swap) claim() *api.Claim {
	if s.old == nil {
		return nil
	}
	if c := s.old.claim(); c != nil && c.Purpose == api.PurposeRemove && c.Attempt == s.record.Spec.Attempt {
		return c
	}
	return nil
}

func (s *swap) draining() bool { return s.claim() != nil && !s.claim().Phase.Ended() }

// wanted reports whether the order's machine is on its way, or there to stay.
func (o *order) wanted() bool { return !o.Unwanted && o.State != api.OrderReturned }

// ready reports whether the machines that come before the drain are usable.
func (s *swap) ready() bool {
	some := s.Way == api.WayShrink || (s.Way == api.WayDeleteFirst && s.Removal != api.RemovalDone)
	for _, o := range s.orders {
		switch {
		case !o.wanted():
		case o.State == api.OrderKept || (o.State == api.OrderUsable && o.member != nil && !o.member.node.down()):
			some = true
		default:
			return false
		}
	}
	return some
}

func (s *swap) keptAny() bool {
	return slices.ContainsFunc(s.orders, func(o *order) bool { return o.State == api.OrderKept })
}

// vacant reports whether the old node is gone, and no new one has taken its place in the pool.
func (s *swap) vacant() bool {
	return s.Removal != "" && s.old == nil && s.Way != api.WayShrink && !s.keptAny()
}

// makesUp reports whether this order's node stands in for one that is out of service. One a swap does.
func (o *order) makesUp() bool {
	s := o.swap
	return o.wanted() && s.ready() && !s.keptAny() && o == s.orders[slices.IndexFunc(s.orders, (*order).wanted)]
}

// open counts the machines that are neither kept nor returned.
func (s *swap) open() int { return count(s.orders, func(o *order) bool { return !o.State.Settled() }) }

// surge is how much of maxSurge the swap uses.
func (s *swap) surge() int {
	switch {
	case s.Removal == api.RemovalDone:
		return 0
	case s.Way == api.WayShrink && !s.ended():
		return 1
	}
	return s.open()
}

// settled reports whether no machine is left that only the record knows of, or that it owes.
func (s *swap) settled() bool {
	owes := s.Removal == api.RemovalDone && s.Way != api.WayShrink && !s.keptAny()
	return s.ended() && s.open() == 0 && s.Removal != api.RemovalIntended && (!owes || s.pool.Aborted())
}

// swap returns the open swap in which the member's own pool removes its node.
func (m *member) swap() *swap {
	if s := m.node.swap; s != nil && s.pool == m.pool {
		return s
	}
	return nil
}
