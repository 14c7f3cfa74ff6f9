{{- define "keepwarm.selector" -}}
app.kubernetes.io/name: keepwarm
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "keepwarm.labels" -}}
{{ include "keepwarm.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "keepwarm.servicesNamespace" -}}
{{ .Values.region.namespace | default (print .Release.Name "-services") }}
{{- end }}

{{/* Where the console may run services, as a JSON list. */}}
{{- define "keepwarm.namespaces" -}}
{{ prepend .Values.otherNamespaces (include "keepwarm.servicesNamespace" .) | uniq | toJson }}
{{- end }}
