// Package kube is Refit's connection to a cluster: its clients, the permissions
// and kinds that it needs there, and the Lease that elects an engine.
package kube

import (
	"fmt"
	"net/http"
	"time"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/kubernetes"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	api "refit.dev/refit/api/v1alpha1"
)

const (
	// FieldManager is Refit's name in managed fields.
	FieldManager          = "refit"
	defaultRequestTimeout = 30 * time.Second
)

// Client reaches one cluster.
type Client struct {
	Host string
	// Config is for clients of other kinds.
	Config *rest.Config
	// Timeout bounds one request other than a watch.
	Timeout  time.Duration
	Core     kubernetes.Interface
	Metadata metadata.Interface
	Rollouts *gentype.ClientWithList[*api.NodeRollout, *api.NodeRolloutList]
	Upgrades *gentype.ClientWithList[*api.NodeUpgrade, *api.NodeUpgradeList]
	Policies *gentype.ClientWithList[*api.RolloutPolicy, *api.RolloutPolicyList]
	Reports  *Reports

	crds apiextensions.CustomResourceDefinitionInterface
	// established is when the last CRD that Install has written became so.
	established time.Time
	// leases is not paced, so that a burst of work cannot cost the Lease.
	leases coordination.LeasesGetter
	// unpaced is what all of them are made from.
	unpaced *rest.Config
	pace    *pace
}

// New makes the clients, which together keep to the QPS of config, or else DefaultQPS. It sends no request.
func New(config *rest.Config) (*Client, error) {
	c := &Client{Host: config.Host, Timeout: defaultRequestTimeout, unpaced: rest.CopyConfig(config), pace: newPace(DefaultQPS)}
	if config.Timeout > 0 {
		c.Timeout = config.Timeout
	}
	if config.QPS > 0 {
		c.pace = newPace(float64(config.QPS))
	}
	c.unpaced.Timeout, c.unpaced.QPS, c.unpaced.UserAgent = 0, -1, FieldManager
	c.unpaced.WarningHandlerWithContext = rest.NoWarnings{}
	if err := c.connect(nil); err != nil {
		return nil, fmt.Errorf("the connection settings for %s cannot be used: %w", config.Host, err)
	}
	c.Config.Timeout = config.Timeout
	return c, nil
}

// Fenced returns a client at the same pace that sends a write only while held. One that has
// waited for its turn or a retry could otherwise arrive after another engine has taken over.
func (c *Client) Fenced(held func() bool) (*Client, error) {
	fenced := &Client{Host: c.Host, Timeout: c.Timeout, unpaced: c.unpaced, pace: c.pace}
	return fenced, fenced.connect(held)
}

func protobuf(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return config
}

func (c *Client) connect(held func() bool) (err error) {
	config := rest.CopyConfig(c.unpaced)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return paced{next: next, pace: c.pace, held: held} })
	c.Config = rest.CopyConfig(config)
	if c.Core, err = kubernetes.NewForConfig(protobuf(config)); err != nil {
		return err
	}
	if c.leases, err = coordination.NewForConfig(protobuf(c.unpaced)); err != nil {
		return err
	}
	if c.Metadata, err = metadata.NewForConfig(config); err != nil {
		return err
	}
	extensions, err := apiextensions.NewForConfig(config)
	if err != nil {
		return err
	}
	c.crds = extensions.CustomResourceDefinitions()
	return c.connectOwn(rest.CopyConfig(config))
}

func (c *Client) connectOwn(config *rest.Config) error {
	scheme := runtime.NewScheme()
	if err := api.AddToScheme(scheme); err != nil {
		return err
	}
	config.GroupVersion, config.APIPath = &api.GroupVersion, "/apis"
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return err
	}
	params := runtime.NewParameterCodec(scheme)
	c.Rollouts = gentype.NewClientWithList("noderollouts", client, params, "",
		func() *api.NodeRollout { return &api.NodeRollout{} }, func() *api.NodeRolloutList { return &api.NodeRolloutList{} })
	c.Upgrades = gentype.NewClientWithList("nodeupgrades", client, params, "",
		func() *api.NodeUpgrade { return &api.NodeUpgrade{} }, func() *api.NodeUpgradeList { return &api.NodeUpgradeList{} })
	c.Policies = gentype.NewClientWithList("rolloutpolicies", client, params, "",
		func() *api.RolloutPolicy { return &api.RolloutPolicy{} }, func() *api.RolloutPolicyList { return &api.RolloutPolicyList{} })
	c.Reports, err = newReports(config, params, c.Timeout)
	return err
}
