{{- /* It lists the instances and the relays for a scraper, which needs those of a blocked pipeline most. */ -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "replicatord.selector" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "replicatord.selector" . | nindent 4 }}
  ports: [{name: http, port: 9469, targetPort: http}]
