{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "replicatord.selector" . | fromYaml) (default dict .Values.serviceMonitor.labels) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "replicatord.selector" . | nindent 6 }}
  endpoints:
    - port: http
      {{- with .Values.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ include "replicatord.job" . | quote }}
        {{- /* The alerts know a relay by its instance, and a pod's address would change with each restart. */}}
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_controller_kind, __meta_kubernetes_pod_name]
          regex: StatefulSet;(.+)
          targetLabel: instance
          replacement: $1
{{- end }}
