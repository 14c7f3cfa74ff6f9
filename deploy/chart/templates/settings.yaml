{{- $service := printf "%s.%s" .Release.Name .Release.Namespace }}
{{- $hosts := list .Release.Name $service (print $service ".svc") (print $service ".svc.cluster.local") }}
{{- $images := dict "router" (dict "image" .Values.image) "pull_policy" .Values.imagePullPolicy }}
{{- with .Values.imagePullSecrets }}
{{- $_ := set $images "pull_secrets" . }}
{{- end }}
{{- $region := dict "name" .Values.region.name "title" .Values.region.title "runtime" "kubernetes" }}
{{- $_ := set $region "namespace" (include "keepwarm.servicesNamespace" .) }}
{{- $_ = set $region "settings" (mergeOverwrite $images .Values.region.settings) }}

{{- $settings := dict "HOME" "/tmp" "KEEPWARM_HOST" "0.0.0.0" "KEEPWARM_PUBLIC_URL" .Values.publicUrl }}
{{- $_ = set $settings "KEEPWARM_ALLOWED_HOSTS" (concat $hosts .Values.allowedHosts | join ",") }}
{{- $_ = set $settings "KEEPWARM_FIRST_REGION" (toJson $region) }}
{{- range $value, $name := dict "database" "DATABASE_URL" "broker" "CELERY_BROKER_URL" }}
{{- $source := get $.Values $value }}
{{- if eq (empty $source.url) (empty $source.existingSecret) }}
{{- fail (printf "Set either %s.url or %s.existingSecret." $value $value) }}
{{- else if $source.url }}
{{- $_ = set $settings $name $source.url }}
{{- end }}
{{- end }}
# Read through envFrom, since in a pod's env Kubernetes would expand $(NAME).
apiVersion: v1
kind: Secret
metadata:
  name: {{ print .Release.Name "-settings" | quote }}
  labels: {{- include "keepwarm.labels" . | nindent 4 }}
data:
  {{- range $name, $text := mergeOverwrite $settings .Values.env }}
  {{ quote $name }}: {{ b64enc $text | quote }}
  {{- end }}
