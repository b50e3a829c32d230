{{- range include "replicatord.pipelines" . | fromJsonArray }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "replicatord.componentMetadata" (list $ .) | nindent 2 }}
data:
  replicatord.yaml: |
    {{- include "replicatord.config" . | nindent 4 }}
{{- end }}
