{{- $controller := .Values.controller -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "refit.controller.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "refit.controller.labels" . | nindent 4 }}
spec:
  replicas: {{ $controller.replicas }}
  # A controller that lacks a permission exits at once. It must not take the place of one that works.
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "refit.controller.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "refit.controller.labels" . | fromYaml) ($controller.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict) ($controller.podAnnotations | default dict) (dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "true") | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "refit.controller.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        {{- with $controller.runAsUser }}
        runAsUser: {{ int64 . }}
        runAsGroup: {{ int64 . }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      # Only a preference: with one node, both replicas run there.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "refit.controller.selectorLabels" . | nindent 14 }}
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") ($controller.nodeSelector | default dict) | toYaml | nindent 8 }}
      {{- with $controller.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $controller.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $controller.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- $volumes := $controller.volumes | default list }}
      {{- $mounts := $controller.volumeMounts | default list }}
      {{- if .Values.allowLocalCommands }}
      {{- $volumes = append $volumes (dict "name" "tmp" "emptyDir" dict) }}
      {{- $mounts = append $mounts (dict "name" "tmp" "mountPath" "/tmp") }}
      {{- end }}
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: controller
          image: {{ include "refit.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [refit]
          args:
            - controller
            - --metrics-address=:8081
            {{- with .Values.kubeAPIQPS }}
            - --kube-api-qps={{ . }}
            {{- end }}
            {{- if .Values.allowLocalCommands }}
            - --allow-local-commands
            {{- end }}
            {{- if .Values.fleetLock.enabled }}
            - --fleetlock-address=:8080
            {{- end }}
            {{- with include "refit.logArgs" . }}
            {{- trim . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8081}
            {{- if .Values.fleetLock.enabled }}
            - {name: fleetlock, containerPort: 8080}
            {{- end }}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 5
          # Patient, because the port opens only after the first requests to the API server.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with $controller.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with $controller.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
