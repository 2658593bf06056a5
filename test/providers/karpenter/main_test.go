//go:build providers

package karpenter

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"refit.dev/refit/test/providers/karpenter/rig"
	"refit.dev/refit/test/sandbox"
)

// All tests share these, each with a NodePool of its own.
var (
	cluster     *sandbox.Cluster
	counterpart *rig.Karpenter
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	ctx := context.Background()
	// The tests mostly wait for Karpenter's timers. The command line overrides this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		return err
	}
	if _, err := rig.Build(ctx); err != nil {
		return err
	}
	if cluster, err = sandbox.Start(ctx, sandbox.Options{}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	if counterpart, err = rig.Start(ctx, cluster); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, counterpart.Close()) }()
	if err := grantDocumentedRole(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New(cluster.Logs())
	}
	return nil
}

// grantDocumentedRole gives the Limited user, as whom the provider runs, the role on its docs page.
func grantDocumentedRole(ctx context.Context) error {
	page, err := os.ReadFile("../../../docs/providers/karpenter.md")
	if err != nil {
		return err
	}
	_, section, _ := strings.Cut(string(page), "## Permissions")
	_, block, _ := strings.Cut(section, "```yaml\n")
	block, _, _ = strings.Cut(block, "```")
	var role rbacv1.ClusterRole
	if err := yaml.UnmarshalStrict([]byte(block), &role); err != nil {
		return err
	}
	rbac := cluster.Client.RbacV1()
	if _, err := rbac.ClusterRoles().Create(ctx, &role, metav1.CreateOptions{}); err != nil {
		return err
	}
	if _, err := rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: string(sandbox.Limited)}},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}
	return cluster.Await(ctx, "the role", func(ctx context.Context) error {
		review, err := cluster.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               string(sandbox.Limited),
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Group: "karpenter.sh", Resource: "nodepools"},
			},
		}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			err = errors.New("it is not in force")
		}
		return err
	})
}
