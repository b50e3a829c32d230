{{- range include "replicatord.relays" . | fromJsonArray }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "replicatord.componentMetadata" (list $ .) | nindent 2 }}
spec:
  replicas: {{ int .replicas }}
  serviceName: {{ quote .object }}
  {{- /* Relays share nothing. One that is empty must not keep another, which has files, from starting. */}}
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "replicatord.componentSelector" (list $ .) | nindent 6 }}
  template: {{- include "replicatord.relayPod" (list $ .) | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: binlog}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .storage.size }}}
---
{{- /* It gives each pod a name of its own. It has no port named http, so that no relay is scraped twice. */}}
apiVersion: v1
kind: Service
metadata: {{- include "replicatord.componentMetadata" (list $ .) | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "replicatord.componentSelector" (list $ .) | nindent 4 }}
  ports: [{name: mysql, port: 3307, targetPort: mysql}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "replicatord.componentMetadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* A relay that is not ready has nothing to serve. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "replicatord.componentSelector" (list $ .) | nindent 6 }}
{{- end }}
