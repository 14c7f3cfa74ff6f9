{{- if not .Values.secretKey.existingSecret }}
{{- $name := print .Release.Name "-key" }}
{{- $new := dict .Values.secretKey.key (randAlphaNum 64 | b64enc) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote $name }}
  labels: {{- include "keepwarm.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
# `helm template` cannot look the key up, and what it renders must not replace it.
immutable: true
data: {{ (lookup "v1" "Secret" .Release.Namespace $name).data | default $new | toJson }}
{{- end }}
