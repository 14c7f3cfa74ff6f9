# Gives the region this release's images and settings.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ print .Release.Name "-upgrade" | quote }}
  labels: {{- include "keepwarm.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    {{- $command := list "keepwarm" "prepare" "--update-region" }}
    {{- include "keepwarm.pod" (dict "root" . "part" "upgrade" "command" $command "resources" .Values.worker.resources) | nindent 4 }}
