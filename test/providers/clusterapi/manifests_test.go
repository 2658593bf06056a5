//go:build providers

package clusterapi

// namespaceManifest takes a name.
const namespaceManifest = `
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: SandboxMachineTemplate
metadata: {namespace: %[1]s, name: image-1}
spec: {template: {spec: {image: "1"}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: SandboxMachineTemplate
metadata: {namespace: %[1]s, name: image-2}
spec: {template: {spec: {image: "2"}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: SandboxMachineTemplate
metadata: {namespace: %[1]s, name: image-3}
spec: {template: {spec: {image: "3"}}}
`

// clusterManifest takes a namespace, a name and a kubeconfig.
const clusterManifest = `
apiVersion: v1
kind: Secret
metadata:
  namespace: %[1]s
  name: %[2]s-kubeconfig
  labels: {cluster.x-k8s.io/cluster-name: %[2]s}
type: cluster.x-k8s.io/secret
stringData: {value: %[3]q}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {namespace: %[1]s, name: %[2]s}
spec: {paused: false}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: SandboxMachine
metadata: {namespace: %[1]s, name: %[2]s-control-plane}
spec: {image: "1"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  namespace: %[1]s
  name: %[2]s-control-plane
  labels: {cluster.x-k8s.io/control-plane: ""}
spec:
  clusterName: %[2]s
  bootstrap: {dataSecretName: unused}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachine, name: %[2]s-control-plane}
`

// deploymentManifest takes a namespace, a Cluster, a name and the replicas.
const deploymentManifest = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {namespace: %[1]s, name: %[3]s}
spec:
  clusterName: %[2]s
  replicas: %[4]d
  rollout: {strategy: {type: OnDelete}}
  selector: {matchLabels: {pool: %[3]s}}
  template:
    metadata: {labels: {pool: %[3]s}}
    spec:
      clusterName: %[2]s
      bootstrap: {dataSecretName: unused}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: image-1}
`
