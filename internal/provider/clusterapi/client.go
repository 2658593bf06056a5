package clusterapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"refit.dev/refit/internal/provider"
)

const (
	fieldManager = "refit"
	pageSize     = 500
	qps, burst   = 100, 200

	clusters    = "clusters"
	deployments = "machinedeployments"
	machineSets = "machinesets"
	machines    = "machines"
)

var groupVersion = schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta2"}

// client reaches one namespace of the management cluster. It caches no objects.
type client struct {
	host, namespace string
	dynamic         dynamic.Interface
	metadata        metadata.Interface
	reviews         authorization.SelfSubjectAccessReviewsGetter
	// permitted spares each later inspection the reviews.
	permitted atomic.Bool
}

func newClient(config *rest.Config, namespace string) (c *client, err error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, config.UserAgent = qps, burst, fieldManager
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.Wrap(provider.Fenced)
	c = &client{host: config.Host, namespace: namespace}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfig(config); err != nil {
		return nil, err
	}
	c.reviews, err = authorization.NewForConfig(config)
	return c, err
}

func (c *client) resource(name string) dynamic.ResourceInterface {
	return c.dynamic.Resource(groupVersion.WithResource(name)).Namespace(c.namespace)
}

func list[T any](ctx context.Context, c *client, resource string, options metav1.ListOptions) (all []*T, _ error) {
	for options.Limit = pageSize; ; {
		page, err := c.resource(resource).List(ctx, options)
		if err != nil {
			return nil, c.listFailed(resource, err)
		}
		for _, item := range page.Items {
			typed := new(T)
			data, err := item.MarshalJSON()
			if err = errors.Join(err, json.Unmarshal(data, typed)); err != nil {
				return nil, fmt.Errorf("read %s %s: %w", item.GetKind(), item.GetName(), err)
			}
			all = append(all, typed)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return all, nil
		}
	}
}

// find returns nil for an object that is gone. It lists, because the 404 of
// a get could also mean that this cluster does not serve the kind at all.
func find[T any](ctx context.Context, c *client, resource, name string) (*T, error) {
	if name == "" {
		return nil, nil
	}
	found, err := list[T](ctx, c, resource, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// roster lists only the metadata of Machines, which is a fraction of their size.
func (c *client) roster(ctx context.Context, options metav1.ListOptions) (all []*metav1.ObjectMeta, _ error) {
	for options.Limit = pageSize; ; {
		page, err := c.metadata.Resource(groupVersion.WithResource(machines)).Namespace(c.namespace).List(ctx, options)
		if err != nil {
			return nil, c.listFailed(machines, err)
		}
		for i := range page.Items {
			all = append(all, &page.Items[i].ObjectMeta)
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return all, nil
		}
	}
}

func (c *client) listFailed(resource string, err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%s does not serve %s of %s: Refit needs Cluster API v1.11 or later there. "+
			"If the management cluster is another one, set replace.clusterAPI.kubeconfig or context", c.host, resource, groupVersion)
	}
	return fmt.Errorf("list %s in the management cluster: %w", resource, err)
}

// lacks names the permissions that Refit would otherwise miss only once a node is under way.
func (c *client) lacks(ctx context.Context) (missing []string, _ error) {
	if c.permitted.Load() {
		return nil, nil
	}
	for _, need := range [][2]string{{"patch", deployments}, {"patch", machineSets}, {"patch", machines}, {"delete", machines}} {
		review, err := c.reviews.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: c.namespace, Group: groupVersion.Group, Verb: need[0], Resource: need[1],
			}},
		}, metav1.CreateOptions{})
		if err != nil {
			return nil, fmt.Errorf("ask the management cluster for Refit's permissions: %w", err)
		}
		if !review.Status.Allowed {
			missing = append(missing, need[0]+" "+need[1])
		}
	}
	c.permitted.Store(len(missing) == 0)
	return missing, nil
}
