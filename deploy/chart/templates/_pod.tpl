{{/* The template of a pod. Takes root, part, command and resources. */}}
{{- define "keepwarm.pod" -}}
{{- $values := .root.Values -}}
metadata:
  labels:
    {{- include "keepwarm.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .part }}
  annotations:
    checksum/settings: {{ include (print .root.Template.BasePath "/settings.yaml") .root | sha256sum | quote }}
spec:
  serviceAccountName: {{ .root.Release.Name | quote }}
  automountServiceAccountToken: {{ ne .part "beat" }}
  # Or a Service named keepwarm would set KEEPWARM_PORT.
  enableServiceLinks: false
  restartPolicy: {{ eq .part "upgrade" | ternary "Never" "Always" }}
  securityContext: {{ toJson $values.podSecurityContext }}
  nodeSelector: {{ toJson $values.nodeSelector }}
  tolerations: {{ toJson $values.tolerations }}
  affinity: {{ toJson $values.affinity }}
  {{- with $values.imagePullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  volumes: {{ prepend $values.volumes (dict "name" "tmp" "emptyDir" dict) | toJson }}
  {{- if has .part (list "web" "worker") }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "keepwarm.selector" .root | nindent 10 }}
          app.kubernetes.io/component: {{ .part }}
  # They take turns, so the first one migrates and no pod runs ahead of the schema.
  initContainers:
    - name: prepare
      command: [keepwarm, prepare]
      {{- include "keepwarm.container" . | nindent 6 }}
  {{- end }}
  containers:
    - name: {{ .part }}
      command: {{ toJson .command }}
      {{- include "keepwarm.container" . | nindent 6 }}
      {{- if eq .part "web" }}
      {{- $health := "{port: http, path: /healthz, httpHeaders: [{name: Host, value: localhost}]}" }}
      ports: [{name: http, containerPort: 8000}]
      startupProbe: {httpGet: {{ $health }}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150}
      readinessProbe: {httpGet: {{ $health }}, timeoutSeconds: 10}
      livenessProbe: {httpGet: {{ $health }}, timeoutSeconds: 10, failureThreshold: 12}
      # Until every node has stopped sending it requests.
      lifecycle: {preStop: {sleep: {seconds: 5}}}
      {{- else if eq .part "worker" }}
      # Each task touches the file. A worker that hangs would keep the services that it holds.
      workingDir: /tmp
      livenessProbe:
        exec: {command: [python3, -c, "import os, time; assert time.time() - os.stat('pulse').st_mtime < 60"]}
        initialDelaySeconds: 60
        periodSeconds: 30
        timeoutSeconds: 10
        failureThreshold: 6
      {{- end }}
{{- end }}

{{- define "keepwarm.container" -}}
{{- $values := .root.Values -}}
{{- $own := .root.Release.Name -}}
image: {{ quote $values.image }}
imagePullPolicy: {{ $values.imagePullPolicy }}
resources: {{ toJson .resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts: {{ prepend $values.volumeMounts (dict "name" "tmp" "mountPath" "/tmp") | toJson }}
envFrom: {{ prepend $values.envFrom (dict "secretRef" (dict "name" (print $own "-settings"))) | toJson }}
env:
  - name: KEEPWARM_SECRET_KEY
    valueFrom:
      secretKeyRef:
        name: {{ $values.secretKey.existingSecret | default (print $own "-key") | quote }}
        key: {{ quote $values.secretKey.key }}
  {{- range $name, $source := dict "DATABASE_URL" $values.database "CELERY_BROKER_URL" $values.broker }}
  {{- if $source.existingSecret }}
  - name: {{ $name }}
    valueFrom:
      secretKeyRef: {name: {{ quote $source.existingSecret }}, key: {{ quote $source.key }}}
  {{- end }}
  {{- end }}
{{- end }}
