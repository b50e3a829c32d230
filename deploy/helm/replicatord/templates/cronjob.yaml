{{- range include "replicatord.pipelines" . | fromJsonArray }}
{{- if .load }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "replicatord.componentMetadata" (list $ .) | nindent 2 }}
spec:
  schedule: {{ quote .load.schedule }}
  timeZone: {{ default "Etc/UTC" .load.timeZone | quote }}
  suspend: {{ default false .load.suspend }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      {{- /* A load retries transient errors itself, and full_append would add its rows twice after a crash at its very end. */}}
      backoffLimit: {{ int .load.backoffLimit }}
      {{- with .load.activeDeadlineSeconds }}
      activeDeadlineSeconds: {{ int . }}
      {{- end }}
      template: {{- include "replicatord.pod" (list $ .) | nindent 8 }}
{{- end }}
{{- end }}
