{{- /* One Role for each namespace that the values name. */}}
{{- $rbac := .Values.rbac }}
{{- $namespaces := concat (list "default" "kube-system") ($rbac.providers.clusterAPI | default list) ($rbac.maintenanceLeases | default list) }}
{{- range concat ($rbac.secrets | default list) ($rbac.configMaps | default list) ($rbac.jobs | default list) }}
{{- $namespaces = append $namespaces .namespace }}
{{- end }}
{{- range $namespace := $namespaces | uniq | sortAlpha }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "refit.controller.name" $ }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "refit.controller.labels" $ | nindent 4 }}
rules:
  {{- if eq $namespace "kube-system" }}
  # The election. RBAC cannot limit create to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [refit], verbs: [get, update]}
  {{- end }}
  {{- if eq $namespace "default" }}
  # The Events of Nodes and NodeRollouts belong here.
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}
  {{- if has $namespace $rbac.maintenanceLeases }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, update{{ if eq $namespace "medik8s-leases" }}, delete{{ end }}]}
  {{- end }}
  {{- if has $namespace $rbac.providers.clusterAPI }}
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets], verbs: [list, patch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [list, patch, delete]}
  {{- end }}
  {{- if and $rbac.providers.karpenter (eq $namespace "default") }}
  # Why a launch failed.
  - {apiGroups: [""], resources: [events], verbs: [list]}
  {{- end }}
  {{- range $resource, $references := dict "secrets" $rbac.secrets "configmaps" $rbac.configMaps }}
  {{- range $references }}
  {{- if eq .namespace $namespace }}
  - {apiGroups: [""], resources: [{{ $resource }}], resourceNames: [{{ quote .name }}], verbs: [get]}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- range $rbac.jobs }}
  {{- if eq .namespace $namespace }}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, create]}
  {{- with .cronJobs }}
  - {apiGroups: [batch], resources: [cronjobs], resourceNames: {{ toJson . }}, verbs: [get]}
  {{- end }}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "refit.controller.name" $ }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "refit.controller.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "refit.controller.name" $ }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "refit.controller.name" $ }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
