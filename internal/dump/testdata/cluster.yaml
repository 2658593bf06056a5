# A snapshot must leave out every SECRET in this file.
apiVersion: v1
kind: Node
metadata:
  name: node-1
  labels: {version: 1877.10, octal: 010, country: no, rack: r1}
  annotations:
    example.com/token: SECRET
    refit.dev/weight: 10
    refit.dev/claim: '{"format":1,"node":"node-1","phase":"Draining","cause":{"reason":"StepFailed","message":"SECRET"},"applied":{"output":"SECRET"}}'
  managedFields:
  - {manager: kubelet, fieldsV1: {"f:metadata": {"f:labels": {"f:rack": {}}}}}
status:
  allocatable: {cpu: 8}
  conditions: [{type: Ready, status: "True", message: SECRET}]
  nodeInfo: {kubeletVersion: v1.34.3}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-0
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: SECRET
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    kubernetes.io/config.mirror: abc
  managedFields: [{manager: SECRET}]
spec:
  nodeName: node-1
  terminationGracePeriodSeconds: 600
  containers:
  - name: web
    image: example.com/web:1.10
    command: [SECRET]
    args: [SECRET]
    env: [{name: A, value: SECRET}]
    ports: [{containerPort: 80, hostPort: 80}]
    resources: {requests: {cpu: 0.5}}
    volumeMounts: [{name: host, mountPath: /run}]
    readinessProbe: {httpGet: {path: SECRET, port: 80, httpHeaders: [{name: A, value: SECRET}]}}
    lifecycle: {preStop: {exec: {command: [SECRET]}}}
  ephemeralContainers: [{name: debug, args: [SECRET]}]
  volumes:
  - {name: host, hostPath: {path: /run/containerd}}
  - {name: inline, csi: {driver: example.com, volumeAttributes: {a: SECRET}}}
  - {name: flex, flexVolume: {options: {a: SECRET}}}
  - {name: scratch, ephemeral: {volumeClaimTemplate: {metadata: {annotations: {a: SECRET}}}}}
status:
  message: SECRET
  conditions: [{type: Ready, status: "False", reason: ContainersNotReady, message: SECRET}]
  containerStatuses:
  - {name: web, containerID: c1, state: {waiting: {reason: CrashLoopBackOff, message: SECRET}}, lastState: {terminated: {message: SECRET}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  replicas: 3
  template: {metadata: {labels: {app: web}, annotations: {a: SECRET}}, spec: {containers: [{args: [SECRET]}]}}
  volumeClaimTemplates: [{metadata: {name: data, annotations: {a: SECRET}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 25%, selector: {}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data, annotations: {volume.beta.kubernetes.io/mount-options: SECRET}}
spec: {mountOptions: [SECRET], csi: {driver: disk.example.com, volumeAttributes: {a: SECRET}}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: data}
status: {attached: true, attachmentMetadata: {a: SECRET}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: guard.example.com
  clientConfig: {url: "https://u:SECRET@guard.example.com:8443/SECRET?SECRET", caBundle: SECRETAA}
  matchConditions: [{name: named, expression: "object.metadata.name != 'a'\n"}]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: machine-1
  annotations: {cluster.x-k8s.io/skip-remediation: "", controlplane.cluster.x-k8s.io/kubeadm-cluster-configuration: SECRET}
---
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata: {name: workers, annotations: {refit.dev/approved-by: SECRET}}
spec:
  nodeSelector: {matchLabels: {rack: r1}}
  target: {version: 1877.10}
  inPlace: {transport: Local, steps: {version: SECRET, apply: SECRET}}
  hooks:
    beforeDrain:
    - {name: a, http: {url: "https://SECRET"}}
    - {name: b, job: {namespace: default, image: busybox, command: [SECRET]}}
    - {name: c, script: {transport: Local, run: SECRET}}
  verify:
    gates: [{name: a, cel: SECRET}, {name: b, promQL: {url: "https://SECRET", query: SECRET}}]
status:
  conditions: [{type: Stalled, status: "True", message: SECRET}]
  waits: [{message: SECRET}]
---
apiVersion: refit.dev/v1alpha1
kind: NodeUpgrade
metadata: {name: workers-node-1}
status:
  lastStep: {output: SECRET}
  timeline: [{phase: Draining, at: "2030-01-02T03:04:05.000006Z"}]
  replacement: {heritage: {annotations: {a: SECRET}}}
