// Command clusterapi runs Cluster API's core controllers and webhooks for Refit's tests.
// Cluster API's own command cannot keep its webhook port on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/cluster"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinehealthcheck"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	"sigs.k8s.io/cluster-api/core/setup"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/cluster-api/util/index"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

const name = "cluster-api"

type options struct {
	kubeconfig, namespace string
	hurried               bool
	webhook               webhook.Options
}

func main() {
	o := options{webhook: webhook.Options{Host: "127.0.0.1", CertName: "server.crt", KeyName: "server.key"}}
	flags := flag.NewFlagSet("clusterapi", flag.ExitOnError)
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "the management cluster's kubeconfig")
	flags.StringVar(&o.namespace, "namespace", "", "the namespace to reconcile")
	flags.BoolVar(&o.hurried, "hurried", false, "lift the limit of one pass a second over each object")
	flags.IntVar(&o.webhook.Port, "webhook-port", 0, "the loopback port of the webhooks; 0 serves none")
	flags.StringVar(&o.webhook.CertDir, "cert-dir", "", "the directory of server.crt and server.key")
	if err := flags.Parse(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
	ctrl.SetLogger(klog.Background())
	if err := run(ctrl.SetupSignalHandler(), o); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) error {
	file, err := clientcmd.LoadFromFile(o.kubeconfig)
	if err != nil {
		return err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return err
	}
	config.QPS = -1
	if err := errors.Join(feature.MutableGates.SetFromMap(map[string]bool{string(feature.ReconcilerRateLimiting): !o.hurried}),
		apiextensionsv1.AddToScheme(scheme.Scheme), clusterv1.AddToScheme(scheme.Scheme), clusterv1beta1.AddToScheme(scheme.Scheme)); err != nil {
		return err
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Metrics:       metrics.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(o.webhook),
		Cache:         cacheOptions(o.namespace),
		Client:        setup.ManagerClientOptions(),
	})
	if err != nil {
		return err
	}
	if err := addControllers(ctx, manager, o.hurried); err != nil {
		return err
	}
	if o.webhook.Port != 0 {
		if err := addWebhooks(manager); err != nil {
			return err
		}
	}
	return manager.Start(ctx)
}

// cacheOptions selects by field: the controllers cannot wait for their own writes in a cache that is split by namespace.
func cacheOptions(namespace string) cache.Options {
	options := setup.ManagerCacheOptions(scheme.Scheme, name, "", time.Hour)
	options.DefaultFieldSelector = fields.OneTermEqualSelector("metadata.namespace", namespace)
	options.ByObject[&apiextensionsv1.CustomResourceDefinition{}] = cache.ByObject{Field: fields.Everything()}
	return options
}

func addControllers(ctx context.Context, m ctrl.Manager, hurried bool) error {
	cached, live, parallel := m.GetClient(), m.GetAPIReader(), controller.Options{MaxConcurrentReconciles: 10}
	workloads, err := clustercache.SetupWithManager(ctx, m, clustercache.Options{
		SecretClient: live,
		Cache:        setup.ClusterCacheCacheOptions(),
		Client:       setup.ClusterCacheClientOptions(name, 500, 1000),
	}, parallel)
	if err != nil {
		return err
	}
	counting := cached
	if hurried {
		// Without the limit, controllers also no longer wait for the cache to show their
		// own writes. Those that count objects would then make some twice.
		counting, err = client.New(m.GetConfig(), client.Options{Cache: &client.CacheOptions{
			Reader: m.GetCache(), DisableFor: []client.Object{&clusterv1.Machine{}, &clusterv1.MachineSet{}},
		}})
		if err != nil {
			return err
		}
	}
	errs := []error{index.AddDefaultIndexes(ctx, m)}
	for _, reconciler := range []interface {
		SetupWithManager(context.Context, ctrl.Manager, controller.Options) error
	}{
		&cluster.Reconciler{Client: cached, APIReader: live, ClusterCache: workloads, RemoteConnectionGracePeriod: time.Minute},
		&machine.Reconciler{Client: cached, APIReader: live, ClusterCache: workloads, RemoteConditionsGracePeriod: 5 * time.Minute},
		&machineset.Reconciler{Client: counting, APIReader: live, ClusterCache: workloads},
		&machinedeployment.Reconciler{Client: counting, APIReader: live},
		&machinehealthcheck.Reconciler{Client: cached, ClusterCache: workloads},
	} {
		errs = append(errs, reconciler.SetupWithManager(ctx, m, parallel))
	}
	return errors.Join(errs...)
}

func addWebhooks(m ctrl.Manager) error {
	return errors.Join(
		new(admission.Machine).SetupWebhookWithManager(m),
		new(admission.MachineSet).SetupWebhookWithManager(m),
		new(admission.MachineDeployment).SetupWebhookWithManager(m),
		new(admission.MachineHealthCheck).SetupWebhookWithManager(m),
	)
}
