package karpenter

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// maxShortages bounds the launches for one order. The engine cannot: each of them is Underway for a while.
const maxShortages = 4

// Create makes sure that the order has a NodeClaim. It is Done when Karpenter has registered
// the Node, since only then does that have the template's labels and taints.
func (p *Provider) Create(ctx context.Context, order fleet.Request) (fleet.Reply, error) {
	name := claimName(order)
	claim, err := get[nodeClaim](ctx, p.claims, name)
	switch {
	case err != nil:
		return failed(err)
	case claim != nil:
		return p.follow(ctx, claim)
	case order.Machine.ProviderID != "":
		return fleet.Replyf(fleet.Refused, "the NodeClaim %s has been deleted, with its machine", name), nil
	case order.Machine.Name == "":
		return p.order(ctx, order, 0)
	}

	// Karpenter deletes a NodeClaim that it cannot launch, and says why only in an event.
	// Without one, there is no proof that the order has never had a machine.
	shortages, words, err := p.shortages(ctx, name)
	switch {
	case err != nil:
		return failed(err)
	case shortages == 0:
		return fleet.Replyf(fleet.Later, "the NodeClaim %s was deleted before it had a machine; Karpenter's log may say why", name), nil
	case shortages >= maxShortages:
		return fleet.Replyf(fleet.Refused, "Karpenter has found no capacity %d times: %s", shortages, words), nil
	case !order.Refused:
		return fleet.Replyf(fleet.Later, "%s", words), nil
	}
	return p.order(ctx, order, shortages)
}

// shortages counts the launches that failed for lack of capacity, and gives the last one's words.
func (p *Provider) shortages(ctx context.Context, claim string) (count int, words string, err error) {
	about := fields.Set{"involvedObject.kind": "NodeClaim", "involvedObject.name": claim, "reason": "InsufficientCapacityError"}
	events, err := list[corev1.Event](ctx, p.events, metav1.ListOptions{FieldSelector: about.String()})
	if len(events) == 0 {
		return 0, "", err
	}
	// An event's name ends in its time, which is finer than its timestamps.
	return len(events), slices.MaxFunc(events, func(a, b corev1.Event) int { return strings.Compare(a.Name, b.Name) }).Message, nil
}

func (p *Provider) order(ctx context.Context, order fleet.Request, shortages int) (fleet.Reply, error) {
	if !slices.Contains(p.names, order.Like.Group) {
		return fleet.Replyf(fleet.Refused, "the node %s is in none of the NodePools %s", order.Like.Node, strings.Join(p.names, ", ")), nil
	}
	like, err := parseShape(order.Like.Shape)
	if err != nil {
		return fleet.Replyf(fleet.Refused, "%v", err), nil
	}
	p.ordering.Lock()
	defer p.ordering.Unlock()
	pool, err := get[nodePool](ctx, p.pools, order.Like.Group)
	if err != nil {
		return failed(err)
	}
	if pool == nil {
		return fleet.Replyf(fleet.Refused, "the NodePool %s does not exist", order.Like.Group), nil
	}
	if refusal := pool.refusal(); refusal != nil {
		return fleet.Replyf(fleet.Refused, "%s; %s", refusal.Message, refusal.Remedy), nil
	}
	if why := pool.unready(); why != "" {
		return fleet.Replyf(fleet.Later, "the NodePool %s is not ready: %s", pool.Name, why), nil
	}
	if len(pool.Spec.Limits) > 0 {
		claims, err := p.claimsOf(ctx, pool.Name)
		if err != nil {
			return failed(err)
		}
		if why := pool.lacksRoom(claims, like.Capacity); why != "" {
			return fleet.Replyf(fleet.Later, "%s", why), nil
		}
	}
	name := claimName(order)
	if _, err := p.claims.Create(ctx, newClaim(name, pool, like, shortages), metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return failed(err)
	}
	return fleet.Reply{Progress: fleet.Underway, Machine: api.Machine{Name: name}, Message: "Karpenter has not yet launched the NodeClaim " + name}, nil
}

func (p *Provider) follow(ctx context.Context, claim *nodeClaim) (fleet.Reply, error) {
	if err := p.mendHash(ctx, claim); err != nil {
		return failed(err)
	}
	answer := claim.progress()
	answer.Machine = claim.machine()
	return answer, nil
}

func (c *nodeClaim) machine() api.Machine {
	return api.Machine{Name: c.Name, Node: c.Status.NodeName, ProviderID: c.Status.ProviderID}
}

func (c *nodeClaim) progress() fleet.Reply {
	if c.DeletionTimestamp != nil {
		if c.Status.ProviderID == "" {
			return fleet.Replyf(fleet.Underway, "the NodeClaim %s is being deleted, and has no machine", c.Name)
		}
		return fleet.Replyf(fleet.Refused, "the NodeClaim %s is being deleted, with its machine", c.Name)
	}
	for _, step := range []string{"Launched", "Registered"} {
		switch condition := meta.FindStatusCondition(c.Status.Conditions, step); {
		case condition == nil:
			return fleet.Replyf(fleet.Underway, "Karpenter has not yet %s the NodeClaim %s", strings.ToLower(step), c.Name)
		case condition.Status != metav1.ConditionTrue:
			// Karpenter keeps trying while the condition is Unknown.
			progress := fleet.Underway
			if condition.Status == metav1.ConditionFalse {
				progress = fleet.Refused
			}
			return fleet.Replyf(progress, "the NodeClaim %s is not %s: %s", c.Name, strings.ToLower(step), cmp.Or(condition.Message, condition.Reason))
		}
	}
	return fleet.Reply{Progress: fleet.Done}
}

// mendHash closes a race. Karpenter hashes a template a moment after an edit, so a NodeClaim
// of the new template can get the old hash, and would count as drifted for ever.
func (p *Provider) mendHash(ctx context.Context, claim *nodeClaim) error {
	m, marked := markOf(claim.ObjectMeta)
	if !marked {
		return nil
	}
	pool, err := get[nodePool](ctx, p.pools, claim.Labels[labelNodePool])
	if pool == nil {
		return err
	}
	hash, hashVersion := pool.Annotations[annotationHash], pool.Annotations[annotationHashVersion]
	if hash == "" || hash == claim.Annotations[annotationHash] || m.Template != pool.Spec.Template.digest() {
		return nil
	}
	return annotate(ctx, p.claims, claim.ObjectMeta, map[string]*string{annotationHash: &hash, annotationHashVersion: &hashVersion})
}
