apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "keepwarm.labels" . | nindent 4 }}
{{- if .Values.rbac.create }}
{{- $name := printf "%s:%s" .Release.Namespace .Release.Name | quote }}
{{- $subjects := dict "kind" "ServiceAccount" "name" .Release.Name "namespace" .Release.Namespace | list | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "keepwarm.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
  {{- if .Values.rbac.listAllPods }}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "keepwarm.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{ $subjects }}
{{- range include "keepwarm.namespaces" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
  labels: {{- include "keepwarm.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - apiGroups: [""]
    resources: [services, secrets, persistentvolumeclaims]
    verbs: &manage [get, list, create, patch, delete]
  - {apiGroups: [apps], resources: [deployments], verbs: *manage}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *manage}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: *manage}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
  labels: {{- include "keepwarm.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: {{ $subjects }}
{{- end }}
{{- end }}
