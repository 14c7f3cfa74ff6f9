{{- if .Values.ingress.enabled }}
{{- $host := (required "An ingress needs publicUrl." .Values.publicUrl | urlParse).hostname | lower }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "keepwarm.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls: [{hosts: [{{ quote $host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ quote .Release.Name }}, port: {name: http}}}
{{- end }}
