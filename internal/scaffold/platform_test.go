package scaffold

import (
	"slices"
	"strings"
	"testing"

	"refit.dev/refit/internal/fleet"
)

const role = "node-role.kubernetes.io/"

// clusters are written from the platforms' documentation, not taken from real clusters. "!" stands for a warning.
var clusters = map[string]struct {
	nodes []*fleet.Node
	want  []string
}{
	"kubeadm": {
		[]*fleet.Node{node("w1", rocky), node("c1", ubuntu, role+"control-plane"), node("w2", rocky)},
		[]string{"control-plane [c1] Ubuntu/Debian||", "workers [w1 w2] RHEL family|| after control-plane"},
	},
	"both names of the control plane": {
		[]*fleet.Node{node("c1", ubuntu, role+"control-plane"), node("c2", ubuntu, role+"master")},
		[]string{"control-plane [c1] Ubuntu/Debian||", "master [c2] Ubuntu/Debian|| after control-plane"},
	},
	"EKS": {
		[]*fleet.Node{
			node("k", "Bottlerocket OS 1.47.0 (aws-k8s-1.34)", onAWS, "karpenter.sh/nodepool=general"),
			node("a", "Bottlerocket (EKS Auto) 2025.9.1", onAWS, "karpenter.sh/nodepool=system", "eks.amazonaws.com/compute-type=auto"),
			node("m", al2023, onAWS, "eks.amazonaws.com/nodegroup=Managed_1", "alpha.eksctl.io/nodegroup-name=Managed_1"),
			node("s", al2023, onAWS, "alpha.eksctl.io/nodegroup-name=ng-1"),
			node("f", "Amazon Linux 2", onAWS, "eks.amazonaws.com/compute-type=fargate"),
			node("x", al2023, onAWS),
		},
		[]string{
			"general [k] Bottlerocket|Karpenter|Karpenter [general]", "system [a] Bottlerocket|EKS Auto Mode|Karpenter [system] !",
			"managed-1 [m] Amazon Linux|EKS managed node group|Command !", "ng-1 [s] Amazon Linux|eksctl|AWSAutoScaling",
			"fargate [f] Amazon Linux|EKS Fargate| !", "other [x] Amazon Linux|AWS|AWSAutoScaling",
		},
	},
	"GKE": {
		[]*fleet.Node{node("a", "Container-Optimized OS from Google", "id=gce://p/europe-west1-b/a", "cloud.google.com/gke-nodepool=default-pool")},
		[]string{"default-pool [a] Container-Optimized OS|GKE|Command !"},
	},
	"AKS": {
		[]*fleet.Node{
			node("a", ubuntu, "kubernetes.azure.com/agentpool=system", "agentpool=system", role+"agent"),
			node("b", server, "kubernetes.azure.com/agentpool=win", "agentpool=win", windows),
		},
		[]string{"system [a] Ubuntu/Debian|AKS|Command !", "win [b] Windows|AKS|Command !"},
	},
	"kOps": {
		[]*fleet.Node{
			node("c", ubuntu, onAWS, "kops.k8s.io/instancegroup=control-plane-eu-west-1a", role+"control-plane"),
			node("n", "Flatcar Container Linux by Kinvolk 4230.2.3 (Oklo)", onAWS, "kops.k8s.io/instancegroup=nodes", role+"node"),
		},
		[]string{"control-plane [c] Ubuntu/Debian|kOps| !", "nodes [n] Flatcar|kOps|AWSAutoScaling after control-plane !"},
	},
	"Gardener": {
		[]*fleet.Node{node("a", "Garden Linux 1877.10", onAWS, "worker.gardener.cloud/pool=cpu")},
		[]string{"cpu [a] Garden Linux|Gardener|Command !"},
	},
	"Cluster API": {
		[]*fleet.Node{
			machine("c", "KubeadmControlPlane", "prod", onAWS, role+"control-plane"),
			machine("a", "MachineSet", "prod-md-0-x7k2p", onAWS), machine("b", "MachineSet", "prod-md-1-zh8pf", onAWS),
			machine("g", "MachineSet", "prod-gpu-n6hkk", onAWS, "node.cluster.x-k8s.io/pool=gpu"),
			machine("p", "MachinePool", "prod-mp", onAWS, role+"batch"),
		},
		[]string{
			"control-plane [c] Ubuntu/Debian|Cluster API| !", "gpu [g] Ubuntu/Debian|Cluster API|ClusterAPI [prod-gpu] after control-plane",
			"batch [p] Ubuntu/Debian|Cluster API| after control-plane !",
			"other [a b] Ubuntu/Debian|Cluster API|ClusterAPI [prod-md-0 prod-md-1] after control-plane",
		},
	},
	"DigitalOcean": {
		[]*fleet.Node{node("a", "Debian GNU/Linux 12 (bookworm)", "id=digitalocean://1", "doks.digitalocean.com/node-pool=web")},
		[]string{"web [a] Ubuntu/Debian|DigitalOcean Kubernetes|Command !"},
	},
	"Hetzner": {
		[]*fleet.Node{node("a", "Talos (v1.11.2)", "id=hcloud://1", "hcloud/node-group=burst"), node("b", ubuntu, "id=hcloud://bm-2")},
		[]string{"burst [a] Talos|Hetzner Cloud|Command", "other [b] Ubuntu/Debian|Hetzner Robot|"},
	},
	"OpenShift": {
		[]*fleet.Node{
			node("c1", rhcos, onAWS, "node.openshift.io/os_id=rhcos", role+"master", role+"worker"),
			node("c2", rhcos, onAWS, "node.openshift.io/os_id=rhcos", role+"master", role+"control-plane"),
			node("i", rhcos, onAWS, "node.openshift.io/os_id=rhcos", role+"worker", role+"infra"),
			node("w", rhcos, onAWS, "node.openshift.io/os_id=rhcos", role+"worker"),
		},
		[]string{
			"master [c1 c2] Fedora CoreOS/RHCOS|OpenShift| !", "infra [i] Fedora CoreOS/RHCOS|OpenShift| after master !",
			"worker [w] Fedora CoreOS/RHCOS|OpenShift| after master !",
		},
	},
	"k3s": {
		[]*fleet.Node{node("s", ubuntu, "kubelet=v1.34.1+k3s1", role+"control-plane=true", role+"master=true"), node("a", ubuntu, `@k3s.io/node-args=["agent"]`)},
		[]string{"control-plane [s] Ubuntu/Debian|k3s| !", "workers [a] Ubuntu/Debian|k3s| after control-plane !"},
	},
	"RKE2": {
		[]*fleet.Node{
			node("c", "SUSE Linux Micro 6.1", "kubelet=v1.34.1+rke2r1", role+"control-plane=true"),
			node("e", "SUSE Linux Micro 6.1", "kubelet=v1.34.1+rke2r1", role+"etcd=true"),
			node("w", "openSUSE Leap 15.6", "kubelet=v1.34.1+rke2r1", role+"worker=true"),
		},
		[]string{"control-plane [c] SUSE|RKE2| !", "etcd [e] SUSE|RKE2| after control-plane !", "worker [w] SUSE|RKE2| after etcd !"},
	},
	"Refit's own labels": {
		[]*fleet.Node{
			node("a", ubuntu, role+"worker", "revision.refit.dev/worker-pool=004df5da217e", "refit.dev/state=Current"),
			node("b", ubuntu, role+"worker", "revision.refit.dev/worker-pool=9f1c00aa31b2", "refit.dev/state=Outdated"),
			node("c", ubuntu, role+"worker"),
		},
		[]string{"worker [a b c] Ubuntu/Debian||"},
	},
	"mixed pools": {
		[]*fleet.Node{
			node("a", ubuntu, "pool=app"), node("b", server, "pool=app", windows),
			node("c", ubuntu, "example.com/node-pool=db"), node("d", rocky, "example.com/node-pool=db"),
			node("e", "Plan 9", onAWS), node("f", "Plan 9"),
		},
		[]string{"db [c d] mixed|| !", "app [a] Ubuntu/Debian||", "app-windows [b] Windows||", "other [e f] unknown|mixed| !"},
	},
	"Windows that only host names tell apart": {
		[]*fleet.Node{node("a", ubuntu), node("b", server)},
		[]string{"workers [a] Ubuntu/Debian|| !", "workers-windows [b] Windows|| !"},
	},
}

func TestPlatforms(t *testing.T) {
	for name, c := range clusters {
		t.Run(name, func(t *testing.T) {
			pools := Pools(c.nodes)
			var got []string
			for _, p := range pools {
				got = append(got, summary(p))
				if found := selected(t, p.Selector, c.nodes); !slices.Equal(found, p.Nodes) {
					t.Errorf("%s selects %v", p.Name, found)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
			load(t, pools)
		})
	}
}

func TestADistributionsKubeletGetsNoKubeadm(t *testing.T) {
	for platform, sign := range map[string]string{
		"MKE": "kubelet=v1.31.7-mirantis-1", "k0s": "kubelet=v1.34.1+k0s", "MicroK8s": "microk8s.io/cluster=true",
	} {
		pools := Pools([]*fleet.Node{node("a", ubuntu, sign), node("b", ubuntu, sign, onAWS)})
		if p := pools[0]; p.Platform != platform || p.Recipe != "" || p.Provider != "" || len(p.Warnings) > 0 {
			t.Errorf("%s gives %s with the recipe %q", sign, summary(p), p.Recipe)
		}
		load(t, pools)
		if p := Pools([]*fleet.Node{node("a", ubuntu, sign), node("b", ubuntu)})[0]; p.Recipe != "" {
			t.Errorf("one node with %s gives the recipe %q", sign, p.Recipe)
		}
	}
}
