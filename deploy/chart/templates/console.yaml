{{- range $part := list "web" "worker" "beat" }}
{{- $own := get $.Values $part }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ print $.Release.Name "-" $part | quote }}
  labels: {{- include "keepwarm.labels" $ | nindent 4 }}
spec:
  replicas: {{ eq $part "beat" | ternary 1 $own.replicas }}
  # Workers of two versions would undo each other's work. Services run on without any.
  strategy: {type: {{ eq $part "web" | ternary "RollingUpdate" "Recreate" }}}
  selector:
    matchLabels:
      {{- include "keepwarm.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $part }}
  template:
    {{- $command := list "keepwarm" "part" $part }}
    {{- if eq $part "worker" }}
    {{- $command = concat $command (list "--include" "console.launch.pulse") }}
    {{- end }}
    {{- include "keepwarm.pod" (dict "root" $ "part" $part "command" $command "resources" $own.resources) | nindent 4 }}
{{- end }}
