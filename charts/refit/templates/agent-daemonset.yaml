{{- if .Values.agent.enabled }}
{{- $name := printf "%s-agent" (include "refit.fullname" .) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "refit.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "refit.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: agent
  # Steps outlive their agent, so many may be replaced at once. Without surge, a node never has two.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 25%, maxSurge: 0}
  template:
    metadata:
      labels:
        {{- include "refit.selectorLabels" . | nindent 8 }}
        app.kubernetes.io/component: agent
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: system-node-critical
      # The agent enters the host through its PID 1.
      hostPID: true
      # It must be able to roll back a node whose network plugin no longer starts. It opens no port.
      hostNetwork: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
      nodeSelector:
        {{- toYaml (merge (deepCopy (.Values.agent.nodeSelector | default dict)) (dict "kubernetes.io/os" "linux")) | nindent 8 }}
      {{- with .Values.agent.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "refit.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [refit]
          args:
            - agent
            {{- with include "refit.logArgs" . }}
            {{- trim . | nindent 12 }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- if (.Values.agent.apiServer).host }}
            - {name: KUBERNETES_SERVICE_HOST, value: {{ quote .Values.agent.apiServer.host }} }
            - {name: KUBERNETES_SERVICE_PORT, value: {{ int .Values.agent.apiServer.port | quote }} }
            {{- end }}
            {{- with .Values.agent.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          securityContext:
            privileged: true
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.agent.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
{{- end }}
