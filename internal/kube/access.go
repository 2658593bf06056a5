package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	api "refit.dev/refit/api/v1alpha1"
)

const admissionGroup = "admissionregistration.k8s.io"

// Permission is some verbs on one resource, written as "pods/eviction".
type Permission struct {
	Group, Resource string
	Verbs           []string
	// Namespace and Name narrow it.
	Namespace, Name string
}

// EnginePermissions are what it takes to drive rollouts.
func EnginePermissions() []Permission {
	read := []string{"list", "watch"}
	own := api.GroupVersion.Group
	return []Permission{
		{Resource: "nodes", Verbs: []string{"get", "list", "watch", "patch"}},
		{Resource: "pods", Verbs: read},
		{Resource: "pods/eviction", Verbs: []string{"create"}},
		{Resource: "namespaces", Verbs: read},
		{Resource: "services", Verbs: read},
		{Group: "discovery.k8s.io", Resource: "endpointslices", Verbs: read},
		{Group: admissionGroup, Resource: "validatingwebhookconfigurations", Verbs: read},
		{Group: admissionGroup, Resource: "mutatingwebhookconfigurations", Verbs: read},
		{Group: admissionGroup, Resource: "validatingadmissionpolicies", Verbs: read},
		{Group: admissionGroup, Resource: "validatingadmissionpolicybindings", Verbs: read},
		{Resource: "persistentvolumes", Verbs: read},
		{Resource: "persistentvolumeclaims", Verbs: read},
		{Group: "apps", Resource: "replicasets", Verbs: read},
		{Group: "apps", Resource: "statefulsets", Verbs: read},
		{Group: "apps", Resource: "daemonsets", Verbs: read},
		{Group: "coordination.k8s.io", Resource: "leases", Verbs: read},
		{Group: own, Resource: "rolloutpolicies", Verbs: read},
		{Group: "policy", Resource: "poddisruptionbudgets", Verbs: read},
		{Group: "storage.k8s.io", Resource: "csinodes", Verbs: read},
		{Group: "storage.k8s.io", Resource: "volumeattachments", Verbs: read},
		{Group: "coordination.k8s.io", Resource: "leases", Verbs: []string{"create"}, Namespace: api.LeaseNamespace},
		{Group: "coordination.k8s.io", Resource: "leases", Verbs: []string{"get", "update"}, Namespace: api.LeaseNamespace, Name: api.LeaseName},
		{Group: own, Resource: "noderollouts", Verbs: []string{"get", "list", "watch", "patch"}},
		{Group: own, Resource: "noderollouts/status", Verbs: []string{"patch"}},
		{Group: own, Resource: "nodeupgrades", Verbs: []string{"get", "list", "watch", "create", "update", "delete"}},
	}
}

// EventPermission is what it takes to write Events. Those of objects without a namespace belong in default. An engine works without it.
func EventPermission() Permission {
	return Permission{Resource: "events", Verbs: []string{"create"}, Namespace: metav1.NamespaceDefault}
}

// StorePermission is what it takes to store a rollout from a file.
func StorePermission() Permission {
	return Permission{Group: api.GroupVersion.Group, Resource: "noderollouts", Verbs: []string{"create", "update"}}
}

// PolicyPermission is what it takes to store a RolloutPolicy from a file.
func PolicyPermission() Permission {
	return Permission{Group: api.GroupVersion.Group, Resource: "rolloutpolicies", Verbs: []string{"get", "create", "update"}}
}

// ServerVersion returns the API server's version.
func (c *Client) ServerVersion(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var info version.Info
	body, err := c.Core.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	return info.GitVersion, err
}

// Unready says why the API server is not ready, which includes its etcd, or returns "".
func (c *Client) Unready(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout/6)
	defer cancel()
	body, err := c.Core.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).DoRaw(ctx)
	if err == nil {
		return ""
	}
	for line := range strings.Lines(string(body)) {
		if check, failed := strings.CutPrefix(strings.TrimSpace(line), "[-]"); failed {
			return "its check " + check
		}
	}
	return err.Error()
}

// Reach makes sure that the API server answers.
func (c *Client) Reach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout/3)
	defer cancel()
	switch _, err := c.ServerVersion(ctx); {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s does not accept your credentials", c.Host)
	case err != nil && !apierrors.IsForbidden(err):
		return fmt.Errorf("cannot reach the cluster at %s: %w", c.Host, err)
	}
	return nil
}

// Require returns one error that names every permission that the user lacks.
func (c *Client) Require(ctx context.Context, permissions []Permission) error {
	lines, err := c.Lacking(ctx, permissions)
	if len(lines) == 0 {
		return err
	}
	return fmt.Errorf("missing permissions on the cluster at %s; you are not allowed to:\n  %s\nThe roles that it needs are in Refit's examples/rbac.yaml, and the chart's values under rbac",
		c.Host, strings.Join(lines, "\n  "))
}

// Lacking lists in words those of the permissions that the user lacks.
func (c *Client) Lacking(ctx context.Context, permissions []Permission) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	lacking := make([][]string, len(permissions))
	group, ctx := errgroup.WithContext(ctx)
	for i, p := range permissions {
		group.Go(func() (err error) {
			lacking[i], err = c.lacking(ctx, p)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("cannot check permissions: %w", err)
	}
	var lines []string
	for i, p := range permissions {
		if len(lacking[i]) > 0 {
			lines = append(lines, strings.Join(lacking[i], ", ")+" "+p.subject())
		}
	}
	return lines, nil
}

func (c *Client) lacking(ctx context.Context, p Permission) ([]string, error) {
	var verbs []string
	resource, subresource, _ := strings.Cut(p.Resource, "/")
	for _, verb := range p.Verbs {
		review, err := c.Core.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: verb, Group: p.Group, Resource: resource, Subresource: subresource, Namespace: p.Namespace, Name: p.Name,
			}},
		}, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		if !review.Status.Allowed {
			verbs = append(verbs, verb)
		}
	}
	return verbs, nil
}

func (p Permission) subject() string {
	subject := p.Resource
	if p.Group != "" {
		subject += " (" + p.Group + ")"
	}
	if p.Name != "" {
		subject += " named " + p.Name
	}
	if p.Namespace != "" {
		subject += " in " + p.Namespace
	}
	return subject
}
