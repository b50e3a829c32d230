{{- range include "replicatord.pipelines" . | fromJsonArray }}
{{- if not .load }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "replicatord.componentMetadata" (list $ .) | nindent 2 }}
spec:
  replicas: {{ int .replicas }}
  {{- /* An old instance ends only once a new one could lead. One that is blocked is ready for a moment whenever it tries again. */}}
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "replicatord.componentSelector" (list $ .) | nindent 6 }}
  template: {{- include "replicatord.pod" (list $ .) | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "replicatord.componentMetadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* No instance of a blocked pipeline is ready, and that must not hold up a drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "replicatord.componentSelector" (list $ .) | nindent 6 }}
{{- end }}
{{- end }}
