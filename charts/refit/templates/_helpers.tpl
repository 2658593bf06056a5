{{/* The stem of every name. It leaves room for "-controller" within 63 characters. */}}
{{- define "refit.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-refit" .Release.Name) (contains "refit" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* The controller and the agent share these, so a selector must add app.kubernetes.io/component. */}}
{{- define "refit.selectorLabels" -}}
app.kubernetes.io/name: refit
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "refit.labels" -}}
{{ include "refit.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "refit.image" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
{{ $image.repository }}@{{ $image.digest }}
{{- else -}}
{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{- define "refit.controller.name" -}}
{{ include "refit.fullname" . }}-controller
{{- end -}}

{{- define "refit.controller.selectorLabels" -}}
{{ include "refit.selectorLabels" . }}
app.kubernetes.io/component: controller
{{- end -}}

{{- define "refit.controller.labels" -}}
{{ include "refit.labels" . }}
app.kubernetes.io/component: controller
{{- end -}}

{{/* Takes a CRD's name and the number of its schema. An older schema would drop fields from stored objects. */}}
{{- define "refit.refuseOlderCRD" -}}
{{- $stored := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" .name | dig "metadata" "annotations" "refit.dev/schema" "0" | atoi -}}
{{- if gt $stored .schema -}}
{{- fail (printf "the cluster's CRD %s has the schema %d, which is newer than this chart's %d; use a newer chart, or set crds.install=false" .name $stored .schema) -}}
{{- end -}}
{{- end -}}

{{/* The flags of the log, where they are not the defaults. A release that reuses older values has none. */}}
{{- define "refit.logArgs" -}}
{{- range $flag, $default := dict "format" "text" "level" "info" }}
{{- $value := get ($.Values.log | default dict) $flag | default $default }}
{{- if ne $value $default }}
- --log-{{ $flag }}={{ $value }}
{{- end }}
{{- end }}
{{- end }}
