apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "keepwarm.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  ports: [{name: http, port: {{ .Values.service.port }}, targetPort: http}]
  selector:
    {{- include "keepwarm.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
{{- if gt (int .Values.web.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ print .Release.Name "-web" | quote }}
  labels: {{- include "keepwarm.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "keepwarm.selector" . | nindent 6 }}
      app.kubernetes.io/component: web
{{- end }}
