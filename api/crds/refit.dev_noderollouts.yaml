---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
    refit.dev/schema: "2"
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
              maxSurge:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  MaxSurge is how many nodes may have their replacement beside them at once or, with the strategy
                  InPlace, how many machines are borrowed: a number, or a percentage that is rounded down but
                  allows at least one. Default 0 with InPlace or replace.keepName, else 1.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a whole number, without quotes, or a percentage
                    from 1% to 100%
                  rule: 'type(self) == int ? (self >= 0 && self <= 1000000) : self.matches(''^(100|[1-9][0-9]?)%$'')'
              maxUnavailable:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  MaxUnavailable is how many nodes of the pool may be out of service at once, whatever the cause:
                  a number, or a percentage that is rounded down but allows at least one.
                  Default 0 when replacing with a surge, else 1.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a whole number, without quotes, or a percentage
                    from 1% to 100%
                  rule: 'type(self) == int ? (self >= 0 && self <= 1000000) : self.matches(''^(100|[1-9][0-9]?)%$'')'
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
              replace:
                description: Replace says how machines are made and removed.
                properties:
                  allowShrink:
                    description: AllowShrink removes a node without a replacement
                      if its pods fit on the pool's up-to-date nodes.
                    type: boolean
                  awsAutoScaling:
                    description: AWSAutoScaling names the groups of the provider AWSAutoScaling.
                    properties:
                      groups:
                        description: Groups are the only ones whose instances Refit
                          may replace.
                        items:
                          maxLength: 255
                          minLength: 1
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      region:
                        description: Region holds the groups. The default is that
                          of Refit's own environment.
                        maxLength: 63
                        pattern: ^[a-z0-9]+(-[a-z0-9]+)*$
                        type: string
                    required:
                    - groups
                    type: object
                  carry:
                    description: Carry adjusts which labels, annotations and taints
                      of the old node the new one gets.
                    properties:
                      exclude:
                        description: Exclude names keys never to carry. It wins over
                          Include.
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      include:
                        description: Include names keys to carry although they look
                          like the kubelet's, the cloud's or the provider's.
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  clusterAPI:
                    description: ClusterAPI names the MachineDeployments of the provider
                      ClusterAPI.
                    properties:
                      context:
                        description: |-
                          Context is the management cluster's context, in that file or else in Refit's own kubeconfig.
                          Without either, the cluster manages itself.
                        maxLength: 1024
                        type: string
                      kubeconfig:
                        description: Kubeconfig is a file for the management cluster,
                          on the machine that runs Refit.
                        maxLength: 4096
                        type: string
                      machineDeployments:
                        description: MachineDeployments are the only ones whose Machines
                          Refit may replace.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      namespace:
                        description: Namespace holds the MachineDeployments.
                        maxLength: 63
                        minLength: 1
                        type: string
                    required:
                    - machineDeployments
                    - namespace
                    type: object
                  command:
                    description: Command holds the scripts of the provider Command.
                    properties:
                      create:
                        description: Create makes one machine for each REFIT_REQUEST_ID,
                          and prints its node's name or provider ID.
                        maxLength: 65536
                        type: string
                        x-kubernetes-validations:
                        - message: must not be empty
                          rule: self.trim() != ''
                      delete:
                        description: Delete removes the machine of REFIT_NODE, and
                          succeeds if it is gone already.
                        maxLength: 65536
                        type: string
                        x-kubernetes-validations:
                        - message: must not be empty
                          rule: self.trim() != ''
                      timeout:
                        description: Timeout cuts off either script. Default 15m.
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration, such as 90s or 15m
                          rule: duration(self) > duration('0s')
                    required:
                    - create
                    - delete
                    type: object
                  joinTimeout:
                    description: JoinTimeout is how long a new machine may take from
                      its order until its node is usable. Default 15m.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration, such as 90s or 15m
                      rule: duration(self) > duration('0s')
                  karpenter:
                    description: Karpenter names the NodePools of the provider Karpenter.
                    properties:
                      nodePools:
                        description: NodePools are the only ones whose NodeClaims
                          Refit may replace.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                    required:
                    - nodePools
                    type: object
                  keepName:
                    description: KeepName gives the new node the old one's name and
                      address. The old machine is removed first.
                    type: boolean
                  lastingTaints:
                    description: |-
                      LastingTaints are the keys of taints that the template gives new nodes for good. Any other
                      taint that the old node lacks is taken for a start-up taint, and waited for.
                    items:
                      maxLength: 317
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: set
                  onLocalVolume:
                    description: OnLocalVolume applies to a node with persistent volumes
                      that would be lost with it. Default Wait.
                    enum:
                    - Wait
                    - Proceed
                    type: string
                  provider:
                    description: Provider is what makes and removes machines.
                    enum:
                    - Command
                    - ClusterAPI
                    - Karpenter
                    - AWSAutoScaling
                    type: string
                required:
                - provider
                type: object
                x-kubernetes-validations:
                - fieldPath: .command
                  message: is required with provider Command, and not allowed with
                    another
                  rule: has(self.command) == (self.provider == 'Command')
                - fieldPath: .clusterAPI
                  message: is required with provider ClusterAPI, and not allowed with
                    another
                  rule: has(self.clusterAPI) == (self.provider == 'ClusterAPI')
                - fieldPath: .karpenter
                  message: is required with provider Karpenter, and not allowed with
                    another
                  rule: has(self.karpenter) == (self.provider == 'Karpenter')
                - fieldPath: .awsAutoScaling
                  message: is required with provider AWSAutoScaling, and not allowed
                    with another
                  rule: has(self.awsAutoScaling) == (self.provider == 'AWSAutoScaling')
                - fieldPath: .keepName
                  message: 'needs provider Command: the others choose a new machine''s
                    name and address themselves'
                  rule: '!has(self.keepName) || !self.keepName || self.provider ==
                    ''Command'''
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
                - Replace
                - InPlaceOrReplace
                - OnDelete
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
                  detect:
                    description: Detect names further signs that outdate a node.
                    items:
                      description: Sign is something other than a version, a label
                        or its age that outdates a node.
                      enum:
                      - ProviderDrift
                      type: string
                    maxItems: 8
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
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
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels are what the template of new machines gives
                      their nodes.
                    maxProperties: 32
                    minProperties: 1
                    type: object
                  maxAge:
                    description: MaxAge outdates a node when its Node object is this
                      old.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration, such as 720h
                      rule: duration(self) > duration('0s')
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
                    kernelVersion, containerRuntimeVersion, labels, maxAge and detect
                  rule: has(self.version) || has(self.kubeletVersion) || has(self.osImage)
                    || has(self.kernelVersion) || has(self.containerRuntimeVersion)
                    || has(self.labels) || has(self.maxAge) || has(self.detect)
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
              message: 'is required: it says how a node is upgraded. To replace nodes
                instead, set strategy: Replace'
              rule: has(self.inPlace) || (has(self.strategy) && self.strategy in ['Replace',
                'OnDelete'])
            - fieldPath: .inPlace.steps.apply
              message: 'is required: it switches a node over and restarts it'
              rule: '!has(self.inPlace) || has(self.inPlace.steps.apply) || (has(self.strategy)
                && self.strategy in [''Replace'', ''OnDelete''])'
            - fieldPath: .inPlace.steps.version
              message: 'is required with target.version: it prints the version that
                a node runs'
              rule: '!has(self.target.version) || (has(self.inPlace) ? has(self.inPlace.steps.version)
                : !has(self.strategy) || self.strategy in [''InPlace'', ''InPlaceOrReplace''])'
            - fieldPath: .replace
              message: 'is required with this strategy: it says how machines are made
                and removed'
              rule: has(self.replace) || !has(self.strategy) || self.strategy == 'InPlace'
            - fieldPath: .maxSurge
              message: needs a provider under replace, to borrow machines from
              rule: has(self.replace) || (has(self.strategy) && self.strategy != 'InPlace')
                || !has(self.maxSurge) || (type(self.maxSurge) == int && self.maxSurge
                == 0)
            - fieldPath: .strategy
              message: 'must be Replace, InPlaceOrReplace or OnDelete: only a new
                machine meets target.labels, target.maxAge and ProviderDrift'
              rule: (has(self.strategy) && self.strategy != 'InPlace') || !(has(self.target.labels)
                || has(self.target.maxAge) || has(self.target.detect))
            - fieldPath: .target.detect
              message: cannot have ProviderDrift with the provider Command, which
                has no template; use target.labels or a version
              rule: '!has(self.target.detect) || !has(self.replace) || self.replace.provider
                != ''Command'''
            - fieldPath: .maxSurge
              message: 'must be 0 with replace.keepName: two machines cannot have
                one name'
              rule: '!has(self.replace) || !has(self.replace.keepName) || !self.replace.keepName
                || !has(self.maxSurge) || (type(self.maxSurge) == int && self.maxSurge
                == 0)'
            - fieldPath: .maxUnavailable
              message: must be a whole number from 1 or a percentage, since no surge
                makes up for a node that is out of service
              rule: '!has(self.maxUnavailable) || type(self.maxUnavailable) != int
                || self.maxUnavailable != 0 || (!(has(self.strategy) && self.strategy
                == ''InPlaceOrReplace'') && (has(self.maxSurge) ? type(self.maxSurge)
                != int || self.maxSurge != 0 : has(self.strategy) && self.strategy
                != ''InPlace'' && !(has(self.replace) && has(self.replace.keepName)
                && self.replace.keepName)))'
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
              lastComplete:
                description: LastComplete is when the rollout last became Complete.
                  Failures from before then no longer count.
                format: date-time
                type: string
              maxSurge:
                description: MaxSurge is spec.maxSurge resolved to a number.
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
                  surge:
                    description: Surge is how many new machines have been ordered,
                      and are not yet kept or returned.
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
                description: Revision identifies the target and the template.
                type: string
              template:
                description: Template is a digest of the provider's templates for
                  new machines.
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
