// Command karpenter runs Karpenter's controllers with its KWOK cloud provider, and opens no port.
// The upstream command serves metrics and probes on every interface, and has no flag against that.
package main

import (
	"log"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	kwok "sigs.k8s.io/karpenter/kwok/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator"
)

func main() {
	ctrl.NewManager = withoutPorts
	ctx, op := operator.NewOperator()
	catalogue, err := kwok.ConstructInstanceTypes(ctx)
	if err != nil {
		log.Fatal(err)
	}
	client := op.GetClient()
	cloud := kwok.NewCloudProvider(ctx, client, catalogue)
	// The first provider would apply NodeOverlays, a feature that is off by default.
	all := controllers.NewControllers(ctx, op.Manager, op.Clock, client, op.EventRecorder,
		cloud, cloud, state.NewCluster(op.Clock, client, cloud), op.InstanceTypeStore)
	op.WithControllers(ctx, all...).Start(ctx)
}

func withoutPorts(config *rest.Config, options manager.Options) (manager.Manager, error) {
	const off = "0"
	options.Metrics.BindAddress, options.HealthProbeBindAddress = off, off
	return manager.New(config, options)
}
