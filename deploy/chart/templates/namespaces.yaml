{{- if .Values.createNamespaces }}
{{- range without (include "keepwarm.namespaces" . | fromJsonArray) .Release.Namespace }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote . }}
  labels: {{- include "keepwarm.labels" $ | nindent 4 }}
  # Services go on serving without the console.
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
{{- end }}
