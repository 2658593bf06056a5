---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
    refit.dev/schema: "1"
  name: nodeupgrades.refit.dev
spec:
  group: refit.dev
  names:
    categories:
    - refit
    kind: NodeUpgrade
    listKind: NodeUpgradeList
    plural: nodeupgrades
    singular: nodeupgrade
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .spec.attempt
      name: Attempt
      type: integer
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.cause.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeUpgrade is the record of one attempt on one node. The engine
          writes it.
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
            description: Spec identifies the attempt.
            properties:
              attempt:
                description: Attempt counts this rollout's attempts on this node,
                  from 1.
                format: int32
                type: integer
              node:
                description: Node is the name of the Node.
                type: string
              nodeUID:
                description: NodeUID tells it from another one of that name.
                type: string
              revision:
                description: Revision identifies the target.
                type: string
              rollout:
                description: Rollout is the name of the NodeRollout.
                type: string
              rolloutUID:
                description: RolloutUID tells it from another one of that name.
                type: string
              target:
                description: Target is what the node was to become.
                properties:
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
            required:
            - attempt
            - node
            - nodeUID
            - revision
            - rollout
            - rolloutUID
            - target
            type: object
          status:
            description: Status is how it went.
            properties:
              cause:
                description: Cause is what the attempt waits for or, at the end, why
                  it did not succeed.
                properties:
                  message:
                    description: Message gives the facts.
                    type: string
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
                - message
                - reason
                type: object
              from:
                description: From is what the node ran before.
                properties:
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
              lastStep:
                description: LastStep is the latest stage or apply step, or a version
                  step that failed.
                properties:
                  end:
                    description: End is Exited, TimedOut, Flooded, Killed or NotStarted.
                    type: string
                  exitCode:
                    description: ExitCode is the script's exit code, if it exited.
                    format: int32
                    type: integer
                  output:
                    description: Output is the tail of what it printed, without control
                      characters.
                    type: string
                  step:
                    description: Step is version, stage or apply.
                    type: string
                required:
                - end
                - step
                type: object
              phase:
                description: |-
                  Phase is Pending, Staging, Staged, Draining, Restarting, Verifying or Settling,
                  and at the end Succeeded, Failed, Skipped or Cancelled.
                type: string
              retry:
                description: |-
                  Retry is the rollout's refit.dev/retry annotation when the attempt ended.
                  A failure or skip counts only while the two are equal.
                type: string
              stagedFor:
                description: StagedFor identifies the boot and the script that staging
                  holds good for.
                type: string
              timeline:
                description: Timeline says when each phase was first entered.
                items:
                  description: PhaseTime is when a phase was entered.
                  properties:
                    at:
                      description: At is the time on the engine's clock.
                      format: date-time
                      type: string
                    phase:
                      description: Phase is the phase.
                      type: string
                  required:
                  - at
                  - phase
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.node
    served: true
    storage: true
    subresources: {}
