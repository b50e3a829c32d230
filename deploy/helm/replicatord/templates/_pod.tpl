{{/*
The pod of a Deployment or a CronJob. Takes the root and a pipeline.
*/}}
{{- define "replicatord.pod" -}}
{{- $p := last . -}}
{{- $memory := add (include "replicatord.mebibytes" $p.config.memory) (include "replicatord.mebibytes" $p.extraMemory) -}}
metadata:
  labels: {{- include "replicatord.podLabels" . | nindent 4 }}
  annotations:
    {{- merge (dict "checksum/config" (include "replicatord.fixedSettings" $p | sha256sum)) (default dict $p.podAnnotations) | toYaml | nindent 4 }}
spec:
  {{- include "replicatord.podSettings" . | nindent 2 }}
  {{- if $p.load }}
  restartPolicy: Never
  {{- else }}
  {{- include "replicatord.placement" . | nindent 2 }}
  {{- end }}
  containers:
    - name: replicatord
      {{- include "replicatord.containerSettings" (append . $memory) | nindent 6 }}
      {{- if $p.load }}
      args: [load, --json]
      {{- else }}
      args: [run, "--listen=:9469", --watch-config]
      ports: [{name: http, containerPort: 9469}]
      {{- include "replicatord.probes" . | nindent 6 }}
      {{- end }}
      env:
        {{- /* As a variable, it also serves the verbs of kubectl exec. */}}
        - {name: REPLICATORD_CONFIG, value: /etc/replicatord/replicatord.yaml}
        {{- with $p.env }}{{ toYaml . | nindent 8 }}{{ end }}
      volumeMounts: [{name: files, mountPath: /etc/replicatord, readOnly: true}]
  volumes:
    - name: files
      projected:
        defaultMode: 288 {{- /* 0440 */}}
        sources:
          - configMap: {name: {{ quote $p.object }}}
          {{- with include "replicatord.secretFiles" $p | trim }}{{ nindent 10 . }}{{ end }}
{{- end -}}

{{/*
These four are the parts that a relay's pod has too. Each takes the root and a pipeline or a relay, and containerSettings also the MiB of memory.
*/}}
{{- define "replicatord.podLabels" -}}
{{ include "replicatord.componentSelector" . }}
{{- with (last .).podLabels }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end -}}

{{- define "replicatord.podSettings" -}}
{{- $root := first . -}}
{{- $p := last . -}}
automountServiceAccountToken: false
{{- /* A Service named replicatord-… would set REPLICATORD_… variables. */}}
enableServiceLinks: false
securityContext: {{- toYaml $p.podSecurityContext | nindent 2 }}
{{- range $key := list "nodeSelector" "tolerations" "priorityClassName" "serviceAccountName" }}
{{- with get $p $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end -}}

{{- define "replicatord.containerSettings" -}}
{{- $root := first . -}}
{{- $p := index . 1 -}}
{{- $memory := printf "%vMi" (last .) -}}
image: {{ printf "%s:%s" $root.Values.image.repository $root.Values.image.tag | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources:
  {{- merge (dict "requests" (dict "memory" $memory) "limits" (dict "memory" $memory)) (default dict $p.resources) | toYaml | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{- define "replicatord.probes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 2
{{- end -}}

{{/*
Keeps the pods of a pipeline or a relay apart, and spreads all of the release's over the nodes.
*/}}
{{- define "replicatord.placement" -}}
{{- /* Only pods of one revision repel each other, or two nodes would have no room for a rollout. */ -}}
{{- $peers := dict "labelSelector" (dict "matchLabels" (include "replicatord.componentSelector" . | fromYaml)) "matchLabelKeys" (list "pod-template-hash") -}}
{{- $node := merge (dict "topologyKey" "kubernetes.io/hostname") $peers | toJson -}}
affinity:
  podAntiAffinity:
    {{- if eq (last .).antiAffinity "required" }}
    requiredDuringSchedulingIgnoredDuringExecution:
      - {{ $node }}
    {{- end }}
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm: {{ $node }}
      - weight: 50
        podAffinityTerm: {{ merge (dict "topologyKey" "topology.kubernetes.io/zone") $peers | toJson }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "replicatord.selector" (first .) | nindent 8 }}
{{- end -}}
