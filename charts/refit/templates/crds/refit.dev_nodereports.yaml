{{- /* Generated from api/crds by "make generate". */}}
{{- if .Values.crds.install }}
{{- include "refit.refuseOlderCRD" (dict "name" "nodereports.refit.dev" "schema" 2) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
    controller-gen.kubebuilder.io/version: v0.22.0
    refit.dev/schema: "2"
  name: nodereports.refit.dev
spec:
  group: refit.dev
  names:
    categories:
    - refit
    kind: NodeReport
    listKind: NodeReportList
    plural: nodereports
    singular: nodereport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.rebootRequired
      name: Reboot Required
      type: string
    - jsonPath: .status.agentVersion
      name: Agent
      type: string
    - jsonPath: .status.bootID
      name: Boot ID
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeReport is where the engine and one node's agent meet. It has the name of its Node, which owns it.
          The engine makes it and writes its spec. The agent writes its status, and nothing else.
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
            description: Spec holds the engine's orders.
            properties:
              orders:
                description: Orders are the scripts to run. To remove one withdraws
                  it.
                items:
                  description: HostOrder asks for one run of a script on the host.
                  properties:
                    act:
                      description: Act, if set, names something that the host does
                        only once, however many orders ask for it.
                      pattern: ^[-a-zA-Z0-9]{1,128}$
                      type: string
                    bootID:
                      description: BootID, if set, is the only boot in which it may
                        begin.
                      maxLength: 64
                      type: string
                    detached:
                      description: Detached lets a script that has begun run on when
                        its order is withdrawn.
                      type: boolean
                    env:
                      description: Env is its environment, each entry as KEY=value.
                      items:
                        maxLength: 131072
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    expires:
                      description: Expires is when the script may no longer begin,
                        by the API server's clock.
                      format: date-time
                      type: string
                    name:
                      description: Name is never used for another order.
                      maxLength: 64
                      minLength: 1
                      type: string
                    prints:
                      description: 'Prints says what the last line of a version step
                        is: the Version, or Facts, which are three words.'
                      enum:
                      - Version
                      - Facts
                      type: string
                    resume:
                      description: Resume only asks for the outcome of that act.
                      type: boolean
                    script:
                      description: Script is the argument of sh -c.
                      maxLength: 131072
                      type: string
                    standing:
                      description: Standing makes the agent repeat the script within
                        one boot, and report when its answer changes.
                      properties:
                        for:
                          description: For is the UID of the rollout that wants to
                            know. Each has one standing order on a node.
                          maxLength: 64
                          type: string
                        until:
                          description: Until is when the repeats end, by the API server's
                            clock.
                          format: date-time
                          type: string
                      required:
                      - for
                      - until
                      type: object
                    step:
                      description: Step is version, stage, controlPlane, apply, rollback,
                        hook or gate.
                      enum:
                      - version
                      - stage
                      - controlPlane
                      - apply
                      - rollback
                      - hook
                      - gate
                      type: string
                    timeout:
                      description: Timeout cuts the script off. Without one there
                        is no limit.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a positive duration, such as 90s or 5m
                        rule: duration(self) > duration('0s')
                  required:
                  - expires
                  - name
                  - step
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
          status:
            description: Status is what the agent says. It is only as true as the
              node is trustworthy.
            properties:
              agentVersion:
                description: AgentVersion is the agent's own version. It is empty
                  until an agent has reported.
                maxLength: 128
                type: string
              bootID:
                description: BootID is the host's boot in which the agent last reported.
                maxLength: 64
                type: string
              rebootRequired:
                description: RebootRequired is what a rebootRequired step last printed
                  in that boot.
                enum:
                - "yes"
                - "no"
                type: string
              results:
                description: Results has an entry for each order that the agent has
                  taken. It stores that before the script begins.
                items:
                  description: HostResult is what has become of an order.
                  properties:
                    bootID:
                      description: BootID is the boot in which this was written.
                      maxLength: 64
                      type: string
                    end:
                      description: End is how the script ended. It is empty until
                        then.
                      enum:
                      - Exited
                      - TimedOut
                      - Flooded
                      - Killed
                      - NotStarted
                      - Lost
                      type: string
                    exitCode:
                      description: ExitCode is its exit code, if it exited.
                      format: int32
                      maximum: 255
                      minimum: 0
                      type: integer
                    order:
                      description: Order is the order's name.
                      maxLength: 64
                      type: string
                    output:
                      description: Output is the tail of what it printed.
                      maxLength: 2048
                      type: string
                    stdout:
                      description: Stdout is the tail of its standard output alone.
                      maxLength: 2048
                      type: string
                  required:
                  - order
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              version:
                description: Version is what a version step last printed in that boot.
                maxLength: 256
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
