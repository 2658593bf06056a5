package plan_test

import (
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// maxLag is how long the engine lets a watch take to show one of its own writes.
const maxLag = 5 * time.Second

// cache is the engine's copy of the truth, made as internal/observe makes it: each
// kind follows at its own pace, and takes in the replies to the engine's writes.
type cache struct {
	fleet                                           *fleet.Fleet
	nodes, pods, budgets, rollouts, records, leases *feed
	// Only a world that has any follows these.
	attachments, webhooks *feed
}

// feed follows one kind.
type feed struct {
	kind string
	// changes returns what has become of the truth since the last call.
	changes func() []change
	// queue holds what the watch has yet to show, and latest each object's last change.
	queue  []change
	latest map[string]change
	// shown is the tick up to which the watch has come, and ahead holds what was learnt beyond that.
	shown int
	ahead map[string]change
	// Until these times the watch is silent, and is down in a way that the engine notices.
	stalled, broken time.Time
}

type change struct {
	key  string
	gone bool
	tick int
	// at is when the watch shows it or, in feed.ahead, since when the object is ahead.
	at    time.Time
	apply func(*fleet.Fleet)
}

// follow finds changes by comparison, which is enough because no object in a fleet is ever changed.
func follow[V comparable](kind string, all func() iter.Seq[V], key func(V) string, set, remove func(*fleet.Fleet, V)) *feed {
	known := map[string]V{}
	return &feed{kind: kind, latest: map[string]change{}, ahead: map[string]change{}, changes: func() (changes []change) {
		present := 0
		for v := range all() {
			if present++; known[key(v)] != v {
				known[key(v)], changes = v, append(changes, change{key: key(v), apply: func(f *fleet.Fleet) { set(f, v) }})
			}
		}
		if present == len(known) {
			return changes
		}
		left := slices.Collect(all())
		for k, v := range known {
			if !slices.Contains(left, v) {
				delete(known, k)
				changes = append(changes, change{key: k, gone: true, apply: func(f *fleet.Fleet) { remove(f, v) }})
			}
		}
		return changes
	}}
}

func leaseName(l fleet.Lease) types.NamespacedName {
	return types.NamespacedName{Namespace: l.Namespace, Name: l.Name}
}

// lag puts a cache between the truth and the engine. It shares the kinds that the simulation does not write.
func (w *world) lag() {
	truth, view := w.fleet, fleet.New()
	view.Namespaces, view.Controllers, view.Policies = truth.Namespaces, truth.Controllers, truth.Policies
	view.Volumes, view.Bindings, view.Drivers, view.Services = truth.Volumes, truth.Bindings, truth.Drivers, truth.Services
	for _, s := range w.services {
		if s.replicas > 0 {
			view.SetController(types.UID(s.name), s.controller())
		}
	}
	w.cache = &cache{
		fleet: view,
		nodes: follow("nodes", func() iter.Seq[*fleet.Node] { return slices.Values(truth.Nodes()) }, func(n *fleet.Node) string { return n.Name },
			(*fleet.Fleet).SetNode, func(f *fleet.Fleet, n *fleet.Node) { f.RemoveNode(n.Name) }),
		pods: follow("pods", func() iter.Seq[*fleet.Pod] {
			return slices.Values(slices.Concat(truth.PodsIn("shop"), truth.PodsIn("kube-system")))
		}, func(p *fleet.Pod) string { return p.Name },
			(*fleet.Fleet).SetPod, func(f *fleet.Fleet, p *fleet.Pod) { f.RemovePod(p.NamespacedName) }),
		budgets: follow("budgets", func() iter.Seq[*fleet.Budget] { return maps.Values(w.budgets) }, func(b *fleet.Budget) string { return b.Name },
			(*fleet.Fleet).SetBudget, func(f *fleet.Fleet, b *fleet.Budget) { f.RemoveBudget(b.NamespacedName) }),
		rollouts: follow("rollouts", func() iter.Seq[*fleet.Rollout] { return maps.Values(truth.Rollouts) }, func(r *fleet.Rollout) string { return r.Name },
			func(f *fleet.Fleet, r *fleet.Rollout) { f.Rollouts[r.Name] = r }, func(f *fleet.Fleet, r *fleet.Rollout) { delete(f.Rollouts, r.Name) }),
		records: follow("records", func() iter.Seq[*api.NodeUpgrade] { return maps.Values(truth.Upgrades) }, func(u *api.NodeUpgrade) string { return u.Name },
			func(f *fleet.Fleet, u *api.NodeUpgrade) { f.Upgrades[u.Name] = u }, func(f *fleet.Fleet, u *api.NodeUpgrade) { delete(f.Upgrades, u.Name) }),
		leases: follow("leases", func() iter.Seq[fleet.Lease] { return maps.Values(truth.Leases) }, func(l fleet.Lease) string { return l.Name },
			func(f *fleet.Fleet, l fleet.Lease) { f.Leases[leaseName(l)] = l }, func(f *fleet.Fleet, l fleet.Lease) { delete(f.Leases, leaseName(l)) }),
	}
	if len(w.disks) > 0 {
		w.cache.attachments = follow("attachments", func() iter.Seq[fleet.Attachment] { return maps.Values(truth.Attachments) }, func(a fleet.Attachment) string { return a.Name },
			func(f *fleet.Fleet, a fleet.Attachment) { f.Attachments[a.Name] = a }, func(f *fleet.Fleet, a fleet.Attachment) { delete(f.Attachments, a.Name) })
	}
	if len(truth.Webhooks) > 0 {
		w.cache.webhooks = follow("webhooks", func() iter.Seq[*fleet.WebhookSet] { return maps.Values(truth.Webhooks) }, func(s *fleet.WebhookSet) string { return s.Name },
			func(f *fleet.Fleet, s *fleet.WebhookSet) { f.Webhooks[s.Object] = s }, func(f *fleet.Fleet, s *fleet.WebhookSet) { delete(f.Webhooks, s.Object) })
	}
	w.publish()
	w.cache.relist()
}

func (c *cache) feeds() []*feed {
	if c == nil {
		return nil
	}
	return slices.DeleteFunc([]*feed{c.nodes, c.pods, c.budgets, c.rollouts, c.records, c.leases, c.attachments, c.webhooks}, func(f *feed) bool { return f == nil })
}

// publish hands the latest changes to the watches, and ends the tick.
func (w *world) publish() {
	for _, f := range w.cache.feeds() {
		changes := f.changes()
		if len(changes) == 0 {
			continue
		}
		w.changed = w.now
		at := w.now.Add(w.within(w.weather.lag))
		for _, c := range changes {
			c.tick, c.at = w.tick, at
			f.queue, f.latest[c.key] = append(f.queue, c), c
		}
	}
	w.tick++
}

// due is when the watch next shows something.
func (f *feed) due() time.Time {
	return slices.MaxFunc([]time.Time{f.queue[0].at, f.stalled, f.broken}, time.Time.Compare)
}

func (f *feed) show(view *fleet.Fleet) {
	c := f.queue[0]
	if f.queue, f.shown = f.queue[1:], c.tick; f.ahead[c.key].tick <= c.tick {
		delete(f.ahead, c.key)
		c.apply(view)
	}
}

// sync brings the cache as far as its watches have come, and says why it may be out of date.
func (c *cache) sync(now time.Time) (stale string) {
	for _, f := range c.feeds() {
		for len(f.queue) > 0 && !f.due().After(now) {
			f.show(c.fleet)
		}
		if now.Before(f.broken) {
			stale = "cannot watch " + f.kind
		}
		for _, early := range f.ahead {
			if stale == "" && now.Sub(early.at) > maxLag {
				stale = "the watch of " + f.kind + " lags behind"
			}
		}
	}
	return stale
}

// relist is what a new engine begins with.
func (c *cache) relist() {
	for _, f := range c.feeds() {
		for f.stalled = (time.Time{}); len(f.queue) > 0; {
			f.show(c.fleet)
		}
	}
}

// reply returns the function with which an engine learns an object as it is stored now.
func (w *world) reply(pending *fleet.Pending, o fleet.Object) (learn func()) {
	var f *feed
	if c := w.cache; c != nil {
		f = map[fleet.ObjectKind]*feed{fleet.NodeKind: c.nodes, fleet.RolloutKind: c.rollouts, fleet.StatusKind: c.rollouts, fleet.UpgradeKind: c.records,
			fleet.LeaseKind: c.leases, fleet.PodKind: c.pods, fleet.ValidatingKind: c.webhooks}[o.Kind]
	}
	if f == nil {
		return func() {}
	}
	w.publish()
	c := f.latest[o.Name]
	return func() {
		early, isAhead := f.ahead[c.key]
		if pending != w.pending || c.gone || c.tick <= f.shown || c.tick <= early.tick {
			return
		}
		c.apply(w.cache.fleet)
		if c.at = w.now; isAhead {
			c.at = early.at
		}
		f.ahead[c.key] = c
	}
}
