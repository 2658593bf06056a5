package sandbox

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// User is a user name, as RBAC and the audit log see it.
type User string

// The users of a sandbox. All but Limited may do anything.
const (
	// Admin is for tests to arrange and inspect the cluster.
	Admin User = "admin"
	// Refit is for the product.
	Refit User = "refit"
	// KubectlLoop is for the drain loops that the product is compared with.
	KubectlLoop User = "kubectl-loop"
	// Limited has no rights until a test grants them.
	Limited User = "limited"

	// Operator is for other controllers that a test runs.
	Operator User = "operator"

	controlPlaneUser User = "sandbox-control-plane"
	kubeletUser      User = "sandbox-kubelet"
)

const tokenFile = "tokens.csv"

// Kubeconfig returns the path of a user's kubeconfig file.
func (c *Cluster) Kubeconfig(user User) string {
	return c.path(string(user) + ".kubeconfig")
}

// ConfigFor returns a user's client configuration, with no rate limit.
func (c *Cluster) ConfigFor(user User) *rest.Config {
	return &rest.Config{
		Host:            c.server,
		BearerToken:     c.tokens[user],
		TLSClientConfig: rest.TLSClientConfig{CAData: c.caPEM},
		QPS:             -1,
	}
}

// protobufConfig is cheaper than ConfigFor, but serves built-in kinds only.
func (c *Cluster) protobufConfig(user User) *rest.Config {
	config := c.ConfigFor(user)
	config.ContentType = runtime.ContentTypeProtobuf
	return config
}

// Env returns the whole environment for a child process that acts as user.
// It inherits only PATH, GOCOVERDIR and GORACE, so the child can find no other cluster.
func (c *Cluster) Env(user User) []string {
	home := c.home(user)
	env := []string{
		"KUBECONFIG=" + c.Kubeconfig(user),
		"HOME=" + home,
		"TMPDIR=" + home,
		"KUBECACHEDIR=" + home + "/.kube/cache",
		"XDG_CACHE_HOME=" + home + "/.cache",
		"XDG_CONFIG_HOME=" + home + "/.config",
	}
	for _, name := range []string{"PATH", "GOCOVERDIR", "GORACE"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (c *Cluster) home(user User) string {
	return c.path("home", string(user))
}

func (c *Cluster) writeUsers() error {
	c.tokens = map[User]string{}
	var csv strings.Builder
	for _, user := range []User{Admin, Refit, KubectlLoop, Limited, Operator, controlPlaneUser, kubeletUser} {
		c.tokens[user] = rand.Text()
		group := "system:masters"
		if user == Limited {
			group = string(Limited)
		}
		fmt.Fprintf(&csv, "%s,%s,%s,%s\n", c.tokens[user], user, user, group)
		if err := os.MkdirAll(c.home(user), 0o700); err != nil {
			return err
		}
		if err := c.writeKubeconfig(user); err != nil {
			return err
		}
	}
	return os.WriteFile(c.path(tokenFile), []byte(csv.String()), 0o600)
}

func (c *Cluster) writeKubeconfig(user User) error {
	const name = "sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.server, CertificateAuthorityData: c.caPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{string(user): {Token: c.tokens[user]}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: string(user)}},
		CurrentContext: name,
	}, c.Kubeconfig(user))
}
