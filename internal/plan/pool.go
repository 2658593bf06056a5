package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/placement"
)

// patience is how often something may go wrong in a row before it needs a person.
const patience = 3

// pool is one rollout and its nodes.
type pool struct {
	*fleet.Rollout
	// members are the nodes that it selects, and then those that it only has a claim on.
	members []*member
	// size leaves out the new nodes of open swaps, and counts the old ones that are gone.
	size int
	// limit and surge are maxUnavailable and maxSurge as numbers.
	limit, surge int
	// executes means that this engine runs its steps, and gone that only claims are left of it.
	executes, gone bool
	// history holds its NodeUpgrades by node, oldest first.
	history map[types.UID][]*api.NodeUpgrade
	// eventful holds the nodes with an attempt that is more than a success with nothing left to do.
	eventful   map[types.UID]bool
	roundStart time.Time
	failures   int
	// queue holds the members that may start once they are staged and have a slot.
	queue []*member
	// unsettled means that a write for no member is outstanding, and trouble that one keeps failing.
	unsettled bool
	trouble   *api.Wait

	policyPaused, onRequest bool
	calendar                calendar
	// round and hooks are those of the status, as this decision leaves them.
	round *api.Round
	hooks api.HookStatus
	// approvals are those that this decision has acted on.
	approvals []api.Approved
	// followed is that of the status too, and unlisted says why its list of versions is of no use.
	followed *api.Followed
	unlisted *api.Wait
	// mute means that the status is left as it is.
	mute bool
	// idle means that it is the turn of no node in the queue, for a cause that concerns the whole pool.
	idle bool
	// waveFailed means that every node that has tried the revision has failed, and rollbackFailed that one could not go back.
	waveFailed     bool
	rollbackFailed *api.Wait
	// following holds the nodes whose attempts have ended and await successors or hooks. For
	// the hooks, lingering ones keep a slot, and lingeringSurge ones their part of the surge.
	following                 map[types.UID]deferral
	lingering, lingeringSurge int
	amended                   []*api.NodeUpgrade
	// voices say in the status what no member can.
	voices   []*member
	warnings []api.WaitGroup
	// leftovers means that it has Leases, stand-ins or relaxed webhooks, and relaxing that a node waits for the latter.
	leftovers, relaxing bool
	// unchecked means that its spec has yet to pass the checks, and checkDue that they are to be made. See check.
	unchecked, checkDue bool
	checkTag            string

	swaps []*swap
	// gaps are the swaps of other pools that may have left a place in this one vacant.
	gaps []*swap
	// open counts the stored records of swaps, those whose closing is in flight included.
	open int
	// inspection is the last look at the provider, and template what new machines are made from.
	inspection fleet.Call
	template   string
	// The rest is filled on demand.
	tag    string
	makers map[types.UID]*api.NodeUpgrade
	snug   *placement.Model
}

// node is one node, and what this decision makes of it.
type node struct {
	*fleet.Node
	// busy means that a write is in flight. If it carries a claim, Node shows that claim.
	busy bool
	// refusals counts the writes in a row that have failed.
	refusals int
	// members are its places in pools, and owner the one that has the claim.
	members []*member
	owner   *member
	// face is what it should look like, and claim is the claim in that face.
	face    fleet.Face
	claim   *api.Claim
	then    *Step
	tainted bool
	// swap is the one that removes it, and order the one that has made it and is not settled.
	swap  *swap
	order *order
	// retired means that it is to be deleted.
	retired bool
	// behind means that it is outdated and has yet to start.
	behind bool
	weight int32
	// leased says who else is working on it. leaseFor is the member that is about to, and holdsLease that Refit has a Lease on it.
	leased     *api.Wait
	leaseFor   *member
	holdsLease bool
}

// hope says what it takes for a node to go on.
type hope int

const (
	// done nodes are at the target.
	done hope = iota
	// shelved nodes are left out until a person says otherwise.
	shelved
	// blocked nodes go on when something in the cluster changes.
	blocked
	// waiting nodes go on by themselves when their time has come.
	waiting
	// overdue nodes are under way, and held up by a late drain, a hook or a gate.
	overdue
	// moving nodes go on by themselves.
	moving
)

// member is one node in one pool.
type member struct {
	node     *node
	pool     *pool
	selected bool
	// history is the pool's of its node.
	history []*api.NodeUpgrade

	reading  lifecycle.Reading
	standing fleet.Standing
	detail   string
	// tenants are known of a member that is draining. One in the queue has a glance, and tenantsOf gives the rest.
	tenants []lifecycle.Tenant
	glance  lifecycle.Glance
	// expected is its forecast, for as long as weighed is one more than the pass's charges.
	expected forecast
	weighed  int
	priority priority
	rank     rank
	staged   bool
	// staging means that its stage step runs and is still wanted.
	staging bool
	// entry is the provider's word on it.
	entry *fleet.Entry
	// replaces means that its way to the target is a new machine, and certain that it is outdated whatever the version step says.
	replaces, certain bool
	hold              *fleet.Hold
	// twin names a node that SSH could take for it.
	twin string
	// leads means that it is a control-plane node that stages, weights and domains do not hold back.
	leads bool
	// back is set if it is to be rolled back.
	back     *wayBack
	deferral deferral

	wait *api.Wait
	hope hope
	// record is what its latest NodeUpgrade should be, if that is to change.
	record *RecordWrite
	// unsettled means that a write on its behalf is outstanding, and trouble that one keeps failing.
	unsettled bool
	trouble   *api.Wait
	// starting means that this decision gives it a slot, and provisioning a part of the surge.
	starting, provisioning bool
}

func newPass(f *fleet.Fleet, pending *fleet.Pending, now time.Time) *pass {
	p := &pass{
		World:    lifecycle.NewWorld(f, pending, now),
		nodes:    make([]*node, 0, len(f.Nodes())),
		drained:  map[string]bool{},
		outlooks: make([]outlook, len(f.Covers())),
		staging:  map[fleet.RunKey]bool{},
		leaving:  map[types.UID]*swap{},
		arriving: map[types.UID]*order{},
		unsteady: map[types.UID]*api.Wait{},
		out:      Decision{NextPrune: map[types.UID]time.Time{}},
		moves:    map[attemptKey]int32{},
		policy:   f.Policy(),
	}
	for _, c := range fleet.Conventions() {
		if ns, exists := f.Namespaces[c.Namespace]; exists && !ns.Terminating {
			p.conventions = append(p.conventions, c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Rollouts)) {
		r := f.Rollouts[name]
		pl := &pool{
			Rollout: r, executes: pending.Engine.Executes[r.UID], roundStart: now, policyPaused: p.policy.Paused, onRequest: pending.Engine.OnRequest,
			round: r.Status.Round.DeepCopy(), hooks: *r.Status.Hooks.DeepCopy(), following: map[types.UID]deferral{},
		}
		p.readInventory(pl)
		if failure := pl.hooks.Failure; failure != nil && !pl.counts(failure.Revision, failure.Retry) {
			pl.hooks.Failure = nil
		}
		p.pools = append(p.pools, pl)
	}
	for _, u := range f.Unsettled() {
		p.poolOf(u.Spec).open++
	}
	p.indexHistory()
	for _, pl := range p.pools {
		p.indexSwaps(pl)
	}
	// Decisions go over all nodes many times, which is quicker when they lie in a row.
	nodes := make([]node, len(f.Nodes()))
	for i, n := range f.Nodes() {
		p.addNode(&nodes[i], n)
	}
	for _, pl := range p.pools {
		pl.size = count(pl.swaps, (*swap).vacant) + count(pl.members, func(m *member) bool {
			return m.selected && m.node.order == nil && !pl.unannounced(m.node)
		})
		pl.limit, pl.surge = pl.MaxUnavailable(pl.size), pl.MaxSurge(pl.size)
		p.findTwins(pl)
		p.findGaps(pl)
	}
	slices.SortStableFunc(p.draining, func(a, b *member) int { return a.node.Claim.Started.Compare(b.node.Claim.Started.Time) })
	return p
}

func (p *pass) addNode(n *node, seen *fleet.Node) {
	w := p.Pending.Writes[fleet.Named(fleet.NodeKind, seen.Name)]
	// A claim counts from when it is sent until its release is confirmed.
	if w.InFlight && w.Node != nil && w.Node.UID == seen.UID && w.Node.Claim != nil {
		seen = w.Node
	}
	*n = node{Node: seen, busy: w.InFlight, refusals: w.Failures, face: seen.Face, claim: seen.Claim, swap: p.leaving[seen.UID], order: p.arriving[seen.UID]}
	n.weight = n.Weight()
	p.readLeases(n)
	p.nodes = append(p.nodes, n)
	if n.Claim != nil {
		p.poolOf(n.Claim.NodeUpgradeSpec)
		p.noteMoves(n.Claim)
	}
	for _, pl := range p.pools {
		selected := !pl.Deleting() && pl.Selects(seen)
		owns := n.Claim != nil && n.Claim.RolloutUID == pl.UID
		removes, makes := n.swap != nil && n.swap.pool == pl, n.order != nil && n.order.swap.pool == pl
		if !selected && !owns && !removes && !makes {
			continue
		}
		m := p.newMember()
		m.node, m.pool, m.selected, m.history, m.hold = n, pl, selected, pl.history[seen.UID], pl.HoldOn(seen, p.Clock)
		pl.members, n.members = append(pl.members, m), append(n.members, m)
		if removes {
			n.swap.old = m
		}
		if makes {
			n.order.member = m
		}
		if owns {
			n.owner = m
			if n.Claim.Phase == api.UpgradeDraining {
				p.draining, p.drained[n.Name] = append(p.draining, m), true
			}
		}
	}
}

func (p *pass) newMember() *member {
	if len(p.blanks) == 0 {
		p.blanks = make([]member, min(len(p.Fleet.Nodes()), 256))
	}
	m := &p.blanks[0]
	p.blanks = p.blanks[1:]
	return m
}

// poolOf returns an attempt's pool. A rollout that is gone gets a stand-in, so that the attempt is wound down like any other.
func (p *pass) poolOf(spec api.NodeUpgradeSpec) *pool {
	if i := slices.IndexFunc(p.pools, func(pl *pool) bool { return pl.UID == spec.RolloutUID }); i >= 0 {
		return p.pools[i]
	}
	meta := metav1.ObjectMeta{Name: spec.Rollout, UID: spec.RolloutUID, DeletionTimestamp: new(metav1.NewTime(p.Clock.Now))}
	p.pools = append(p.pools, &pool{Rollout: fleet.NewRollout(&api.NodeRollout{ObjectMeta: meta}), gone: true})
	return p.pools[len(p.pools)-1]
}

func (p *pass) indexHistory() {
	pools := map[types.UID]*pool{}
	for _, pl := range p.pools {
		pools[pl.UID], pl.eventful = pl, map[types.UID]bool{}
		pl.history = make(map[types.UID][]*api.NodeUpgrade, min(len(p.Fleet.Upgrades), int(pl.Status.Nodes.Total)))
	}
	add := func(u *api.NodeUpgrade) {
		pl := pools[u.Spec.RolloutUID]
		if pl == nil {
			return
		}
		pl.history[u.Spec.NodeUID] = append(pl.history[u.Spec.NodeUID], u)
		if s := &u.Status; s.Phase != api.UpgradeSucceeded || s.AfterNodeDue || len(s.Moved) > 0 || s.Replacement != nil {
			pl.eventful[u.Spec.NodeUID] = true
		}
		if began := u.Status.Timeline; u.Spec.Revision == pl.Revision && !pl.closed(u) && len(began) > 0 && began[0].At.Time.Before(pl.roundStart) {
			pl.roundStart = began[0].At.Time
		}
	}
	for name, u := range p.Fleet.Upgrades {
		if p.Pending.Writes[fleet.Named(fleet.UpgradeKind, name)].Upgrade == nil {
			add(u)
		}
	}
	for _, w := range p.Pending.Writes {
		if w.Upgrade != nil {
			add(w.Upgrade)
		}
	}
	for _, pl := range p.pools {
		for _, attempts := range pl.history {
			slices.SortFunc(attempts, func(a, b *api.NodeUpgrade) int { return cmp.Compare(a.Spec.Attempt, b.Spec.Attempt) })
		}
	}
}

// tended reports whether this engine acts on the pool. Winding down needs no script.
func (pl *pool) tended() bool { return pl.executes || pl.Aborted() }

// counts reports whether an attempt that ended still bears on the present round.
func (pl *pool) counts(revision, retry string) bool {
	return revision == pl.Revision && retry == pl.Retry()
}

// current is counts for a record, which may also be of a round that has closed.
func (pl *pool) current(u *api.NodeUpgrade) bool {
	return pl.counts(u.Spec.Revision, u.Status.Retry) && !pl.closed(u)
}

// closed reports whether the pool has been complete since an attempt last moved.
func (pl *pool) closed(u *api.NodeUpgrade) bool {
	times := u.Status.Timeline
	return len(times) > 0 && pl.Status.LastComplete != nil && times[len(times)-1].At.Before(pl.Status.LastComplete)
}

// claim returns the pool's own claim on the node, as this decision leaves it.
func (m *member) claim() *api.Claim {
	if c := m.node.claim; c != nil && c.RolloutUID == m.pool.UID {
		return c
	}
	return nil
}

// underWay reports whether some rollout is working on the node.
func (n *node) underWay() bool { return n.claim != nil && !n.claim.Phase.Ended() }

// latest returns the member's latest attempt, as this decision leaves it.
func (m *member) latest() *api.NodeUpgrade {
	if m.record != nil && !m.record.Delete {
		return m.record.Upgrade
	}
	if len(m.history) > 0 {
		return m.history[len(m.history)-1]
	}
	return nil
}

// last returns the latest attempt on a node that has begun, as far as it is stored or being written.
func (pl *pool) last(node types.UID) *api.NodeUpgrade { return lastOf(pl.history[node]) }

func lastOf(attempts []*api.NodeUpgrade) *api.NodeUpgrade {
	for _, u := range slices.Backward(attempts) {
		if begun(u) {
			return u
		}
	}
	return nil
}

// begun is false of a record that only notes why a node cannot start.
func begun(u *api.NodeUpgrade) bool {
	return u.Status.Phase != api.UpgradePending || u.Status.Replacement != nil
}

// lasts yields each node's last attempt. Loans are no node's.
func (pl *pool) lasts(yield func(*api.NodeUpgrade) bool) {
	for uid, attempts := range pl.history {
		if u := lastOf(attempts); uid != "" && u != nil && !yield(u) {
			return
		}
	}
}

// eventfulLasts is lasts without some of the successes that leave nothing to do.
func (pl *pool) eventfulLasts(yield func(*api.NodeUpgrade) bool) {
	for uid := range pl.eventful {
		if u := pl.last(uid); uid != "" && u != nil && !yield(u) {
			return
		}
	}
}

// latestForward is latest without rollbacks, and without attempts that have not begun.
func (m *member) latestForward() *api.NodeUpgrade {
	if u := m.latest(); u == nil || (u.Spec.Rollback == "" && begun(u)) {
		return u
	}
	for _, u := range slices.Backward(m.history) {
		if u.Spec.Rollback == "" && begun(u) {
			return u
		}
	}
	return nil
}

// speak gives the status a wait that is no member's, about a node that may be gone or about none.
func (pl *pool) speak(name string, h hope, wait *api.Wait) {
	pl.voices = append(pl.voices, &member{pool: pl, node: &node{Node: &fleet.Node{Name: name}}, hope: h, wait: wait})
}

// outcome returns how the member's latest attempt to reach the target ended, if that still counts.
func (m *member) outcome() (api.UpgradePhase, *api.Wait) {
	switch c, u := m.claim(), m.latestForward(); {
	case c != nil && !c.Phase.Ended() && c.Rollback == "":
	case c != nil && c.Purpose == "" && c.Rollback == "" && (u == nil || u.Spec.Attempt <= c.Attempt):
		if m.pool.counts(c.Revision, c.Retry) {
			return c.Phase, c.Cause
		}
	case u != nil && u.Status.Phase.Ended() && m.pool.counts(u.Spec.Revision, u.Status.Retry) && (!m.pool.Recurs() || !m.pool.closed(u)):
		return u.Status.Phase, u.Status.Cause
	}
	return "", nil
}

// unread reports whether the version step owes an answer, whatever the other fields say.
func (m *member) unread() bool { return !m.reading.Settled && !m.reading.Answered }

func (m *member) await(h hope, wait *api.Wait) { m.hope, m.wait = h, wait }

func (m *member) key(step api.Step) fleet.RunKey {
	return fleet.RunKey{Rollout: m.pool.UID, Node: m.node.UID, Step: step}
}
