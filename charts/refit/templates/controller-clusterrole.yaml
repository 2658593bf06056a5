{{- $rbac := .Values.rbac -}}
{{- $providers := $rbac.providers -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "refit.controller.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "refit.controller.labels" . | nindent 4 }}
  {{- with .Values.controller.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "refit.controller.name" . }}
  labels:
    {{- include "refit.controller.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods, namespaces, services, persistentvolumes, persistentvolumeclaims], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [replicasets, statefulsets, daemonsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, volumeattachments], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
  - {apiGroups: [refit.dev], resources: [rolloutpolicies], verbs: [list, watch]}
  - {apiGroups: [refit.dev], resources: [noderollouts], verbs: [get, list, watch, patch]}
  - {apiGroups: [refit.dev], resources: [noderollouts/status], verbs: [patch]}
  - {apiGroups: [refit.dev], resources: [nodeupgrades], verbs: [get, list, watch, create, update, delete]}
  {{- if .Values.agent.enabled }}
  - {apiGroups: [refit.dev], resources: [nodereports], verbs: [get, list, watch, create, update, delete]}
  {{- end }}
  {{- if $rbac.forceDelete }}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  {{- end }}
  {{- if $rbac.makeBeforeBreak }}
  - {apiGroups: [""], resources: [pods], verbs: [create]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get]}
  {{- end }}
  {{- if or $providers.command $providers.awsAutoScaling $providers.karpenter $providers.clusterAPI }}
  - {apiGroups: [""], resources: [nodes], verbs: [delete]}
  {{- end }}
  {{- if $providers.karpenter }}
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [get]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get, list, create, patch, delete]}
  {{- end }}
  {{- if $rbac.machineHealthChecks }}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [list, watch, patch]}
  {{- end }}
  {{- with $rbac.webhooks }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: {{ toJson . }}
    verbs: [patch]
  {{- end }}
  {{- if $rbac.metrics }}
  - {nonResourceURLs: [/metrics], verbs: [get]}
  {{- end }}
  {{- with $rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "refit.controller.name" . }}
  labels:
    {{- include "refit.controller.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "refit.controller.name" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "refit.controller.name" . }}, namespace: {{ .Release.Namespace | quote }}}
