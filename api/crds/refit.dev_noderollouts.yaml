---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
    refit.dev/schema: "1"
  name: noderollouts.refit.dev
spec:
  group: refit.dev
  names:
    categories:
    - refit
    kind: NodeRollout
    listKind: NodeRolloutList
    plural: noderollouts
    singular: noderollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.nodes.total
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.current
      name: Current
      type: integer
    - jsonPath: .status.nodes.upgrading
      name: Upgrading
      type: integer
    - jsonPath: .status.nodes.failed
      name: Failed
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeRollout keeps one pool of nodes at a target.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says which nodes, what they should be and how to get
              there.
            properties:
              drain:
                description: Drain says how pods leave a node.
                properties:
                  loadBalancerDelay:
                    description: |-
                      LoadBalancerDelay is the time between excluding the node from external load balancers
                      and the first eviction. Default 0s.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration, such as 0s or 30s
                      rule: duration(self) >= duration('0s')
                  mode:
                    description: Mode is how pods leave. Default Evict.
                    enum:
                    - Evict
                    type: string
                  onBarePod:
                    description: OnBarePod applies to a node with a pod that no controller
                      would bring back. Default Wait.
                    enum:
                    - Wait
                    - Proceed
                    type: string
                  onEmptyDir:
                    description: OnEmptyDir applies to a node with a pod that would
                      lose emptyDir data. Default Proceed.
                    enum:
                    - Wait
                    - Proceed
                    type: string
                  onNoRoom:
                    description: |-
                      OnNoRoom applies to a node with a pod for which no other node has room. With Proceed the pod
                      is down, within its budget, until its node is back. Default Wait.
                    enum:
                    - Wait
                    - Proceed
                    type: string
                  onTimeout:
                    description: |-
                      OnTimeout is what happens then. Wait reports Stalled and keeps trying, Skip leaves the node
                      outdated, Fail also counts it as a failure, and Force deletes the pods past their budgets. Default Wait.
                    enum:
                    - Wait
                    - Skip
                    - Fail
                    - Force
                    type: string
                  onUnknownPlacement:
                    description: |-
                      OnUnknownPlacement applies to a node with a pod whose placement Refit cannot judge:
                      one of another scheduler, or with device claims. Default Wait.
                    enum:
                    - Wait
                    - Proceed
                    type: string
                  timeout:
                    description: Timeout is how long one node's drain may take. Default
                      30m.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration, such as 90s or 30m
                      rule: duration(self) > duration('0s')
                type: object
              inPlace:
                description: InPlace says how a node is upgraded in place.
                properties:
                  maxStaging:
                    description: MaxStaging is how many nodes may run the stage step
                      at once. Default twice maxUnavailable.
                    format: int32
                    minimum: 1
                    type: integer
                  onRemediationRisk:
                    description: |-
                      OnRemediationRisk applies to a node with local volumes whose machine health check Refit
                      cannot suspend, so that a slow reboot could get the machine replaced. Default Wait.
                    enum:
                    - Wait
                    - Proceed
                    type: string
                  restart:
                    description: Restart says what the apply step restarts. Reboot
                      is proved by a new boot ID. Default Reboot.
                    enum:
                    - Reboot
                    - Service
                    type: string
                  restartTimeout:
                    description: RestartTimeout is how long a node may take to come
                      back after the apply step. Default 15m.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration, such as 90s or 15m
                      rule: duration(self) > duration('0s')
                  stepTimeouts:
                    description: StepTimeouts cut off steps that hang.
                    properties:
                      apply:
                        description: Apply limits the apply step. Default restartTimeout.
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration, such as 90s or 30m
                          rule: duration(self) > duration('0s')
                      stage:
                        description: Stage limits the stage step. Default 30m.
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration, such as 90s or 30m
                          rule: duration(self) > duration('0s')
                      version:
                        description: Version limits the version step. Default 1m.
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration, such as 90s or 30m
                          rule: duration(self) > duration('0s')
                    type: object
                  steps:
                    description: Steps are the scripts that do the work.
                    properties:
                      apply:
                        description: Apply switches over and restarts, after the drain.
                        maxLength: 65536
                        type: string
                        x-kubernetes-validations:
                        - message: must not be empty
                          rule: self.trim() != ''
                      stage:
                        description: |-
                          Stage downloads or prepares the update while the node still serves.
                          It disturbs no pod and does not change what boots next.
                        maxLength: 65536
                        type: string
                      version:
                        description: Version prints the version that the node runs,
                          and changes nothing.
                        maxLength: 65536
                        type: string
                        x-kubernetes-validations:
                        - message: must not be empty
                          rule: self.trim() != ''
                    required:
                    - apply
                    type: object
                  transport:
                    description: Transport says where the steps run. Local is the
                      machine that runs Refit.
                    enum:
                    - Local
                    type: string
                required:
                - steps
                - transport
                type: object
              maxFailures:
                description: MaxFailures halts the rollout when this many nodes have
                  failed. Default 1.
                format: int32
                minimum: 1
                type: integer
              maxUnavailable:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  MaxUnavailable is how many nodes of the pool may be out of service at once, whatever the cause:
                  a number, or a percentage that is rounded down but allows at least one. Default 1.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a whole number from 1, without quotes, or a percentage
                    from 1% to 100%
                  rule: 'type(self) == int ? (self >= 1 && self <= 1000000) : self.matches(''^(100|[1-9][0-9]?)%$'')'
              nodeSelector:
                description: NodeSelector chooses the pool. The empty selector {}
                  chooses every node.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              paused:
                description: Paused keeps further nodes from starting. Nodes under
                  way finish.
                type: boolean
              steering:
                description: Steering says whether outdated nodes get a soft taint,
                  so that pods move only once. Default Taint.
                enum:
                - Taint
                - None
                type: string
              strategy:
                description: Strategy is how a node reaches the target. Default InPlace.
                enum:
                - InPlace
                type: string
              target:
                description: Target is what the nodes should be. A node is outdated
                  when any given field disagrees.
                properties:
                  allowDowngrade:
                    description: AllowDowngrade also changes nodes that are newer
                      than the target.
                    type: boolean
                  containerRuntimeVersion:
                    description: ContainerRuntimeVersion is the runtime as the Node
                      reports it, such as containerd://2.1.4.
                    maxLength: 256
                    minLength: 1
                    type: string
                  kernelVersion:
                    description: KernelVersion is the kernel's version as the Node
                      reports it.
                    maxLength: 256
                    minLength: 1
                    type: string
                  kubeletVersion:
                    description: KubeletVersion is the kubelet's version as the Node
                      reports it, such as v1.34.3.
                    maxLength: 256
                    minLength: 1
                    type: string
                  osImage:
                    description: OSImage is the operating system as the Node reports
                      it.
                    maxLength: 256
                    minLength: 1
                    type: string
                  version:
                    description: Version is what the version step prints.
                    maxLength: 256
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: must give at least one of version, kubeletVersion, osImage,
                    kernelVersion and containerRuntimeVersion
                  rule: has(self.version) || has(self.kubeletVersion) || has(self.osImage)
                    || has(self.kernelVersion) || has(self.containerRuntimeVersion)
                - fieldPath: .kubeletVersion
                  message: must be a full version, such as v1.34.3
                  rule: '!has(self.kubeletVersion) || self.kubeletVersion.matches(''^v?[0-9]+[.][0-9]+[.][0-9]+([-+].+)?$'')'
              verify:
                description: Verify says when a restarted node is done.
                properties:
                  minReady:
                    description: MinReady is how long the node must stay usable before
                      it is uncordoned. Default 0s.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration, such as 0s or 2m
                      rule: duration(self) >= duration('0s')
                  timeout:
                    description: |-
                      Timeout is how long a restarted node may take to become usable, and then how long
                      the pods that waited for it may take to be ready. Default 30m.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration, such as 90s or 30m
                      rule: duration(self) > duration('0s')
                type: object
            required:
            - nodeSelector
            - target
            type: object
            x-kubernetes-validations:
            - fieldPath: .inPlace
              message: 'is required: it says how a node is upgraded'
              rule: has(self.inPlace)
            - fieldPath: .inPlace.steps.version
              message: 'is required with target.version: it prints the version that
                a node runs'
              rule: '!has(self.inPlace) || !has(self.target.version) || has(self.inPlace.steps.version)'
          status:
            description: Status is written by the active engine.
            properties:
              active:
                description: Active is a sample of the nodes under way.
                items:
                  description: ActiveNode is a node under way.
                  properties:
                    name:
                      description: Name is the node's name.
                      type: string
                    phase:
                      description: Phase is how far it has come.
                      type: string
                    since:
                      description: Since is when that phase began.
                      format: date-time
                      type: string
                  required:
                  - name
                  - phase
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions are Ready, Reconciling and Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failures:
                description: Failures is the number that counts towards spec.maxFailures.
                format: int32
                type: integer
              maxUnavailable:
                description: MaxUnavailable is spec.maxUnavailable resolved to a number.
                format: int32
                type: integer
              nodes:
                description: Nodes counts the pool's nodes by state.
                properties:
                  current:
                    description: Current nodes are at the target.
                    format: int32
                    type: integer
                  failed:
                    description: Failed nodes wait for a retry.
                    format: int32
                    type: integer
                  held:
                    description: Held nodes are outdated and under a hold.
                    format: int32
                    type: integer
                  outdated:
                    description: Outdated nodes wait for their turn, are blocked or
                      were skipped.
                    format: int32
                    type: integer
                  total:
                    description: Total is the size of the pool.
                    format: int32
                    type: integer
                  unavailable:
                    description: Unavailable nodes are out of service, whatever the
                      cause.
                    format: int32
                    type: integer
                  unknown:
                    description: Unknown nodes have a version that has not been read.
                    format: int32
                    type: integer
                  upgrading:
                    description: Upgrading nodes are under way.
                    format: int32
                    type: integer
                required:
                - current
                - failed
                - held
                - outdated
                - total
                - unavailable
                - unknown
                - upgrading
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              observedRequest:
                description: ObservedRequest is the value of the refit.dev/request
                  annotation that this status answers.
                type: string
              phase:
                description: Phase is Progressing, Complete, Paused, Blocked, Incomplete,
                  Halted or Aborted.
                type: string
              revision:
                description: Revision identifies the target.
                type: string
              waits:
                description: Waits is a sample of what nodes wait for, grouped by
                  cause, the most pressing first.
                items:
                  description: WaitGroup is one cause and the nodes that share it.
                  properties:
                    count:
                      description: Count is the number of nodes.
                      format: int32
                      type: integer
                    message:
                      description: Message gives the facts.
                      type: string
                    nodes:
                      description: Nodes is a sample of their names.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    object:
                      description: Object is the object at the root of it, as "kind
                        namespace/name".
                      type: string
                    reason:
                      description: Reason is the kind of cause.
                      type: string
                    remedy:
                      description: Remedy is what a person can do.
                      type: string
                  required:
                  - count
                  - message
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              warnings:
                description: Warnings is a sample of risks that do not stop the rollout.
                items:
                  description: WaitGroup is one cause and the nodes that share it.
                  properties:
                    count:
                      description: Count is the number of nodes.
                      format: int32
                      type: integer
                    message:
                      description: Message gives the facts.
                      type: string
                    nodes:
                      description: Nodes is a sample of their names.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    object:
                      description: Object is the object at the root of it, as "kind
                        namespace/name".
                      type: string
                    reason:
                      description: Reason is the kind of cause.
                      type: string
                    remedy:
                      description: Remedy is what a person can do.
                      type: string
                  required:
                  - count
                  - message
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name becomes part of a node label and may have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
