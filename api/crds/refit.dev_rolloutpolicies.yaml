---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
    refit.dev/schema: "3"
  name: rolloutpolicies.refit.dev
spec:
  group: refit.dev
  names:
    categories:
    - refit
    kind: RolloutPolicy
    listKind: RolloutPolicyList
    plural: rolloutpolicies
    singular: rolloutpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.maxConcurrent
      name: Max Concurrent
      type: integer
    - jsonPath: .spec.paused
      name: Paused
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: RolloutPolicy holds what applies to all rollouts.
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
            description: Spec holds the limits.
            properties:
              freezes:
                description: Freezes are times in which no node of any pool is upgraded.
                items:
                  description: Freeze is a time in which no node is upgraded.
                  properties:
                    from:
                      description: From is when it begins.
                      format: date-time
                      pattern: ^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                    reason:
                      description: Reason is for people.
                      maxLength: 200
                      type: string
                    until:
                      description: Until is when it ends.
                      format: date-time
                      pattern: ^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                  required:
                  - from
                  - until
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .until
                    message: must be later than from
                    rule: self.until > self.from
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              maxConcurrent:
                description: MaxConcurrent is how many nodes may be under way at once,
                  over all pools.
                format: int32
                minimum: 1
                type: integer
              paused:
                description: Paused keeps further nodes from starting in any pool.
                  Nodes under way finish.
                type: boolean
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a cluster has one RolloutPolicy, and its name must be cluster
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
    subresources: {}
