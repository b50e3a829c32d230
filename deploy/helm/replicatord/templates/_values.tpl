{{/*
The pipelines, as a JSON list. Each is merged into the defaults and checked, and has its label as "component" and the name of its objects as "object".
*/}}
{{- define "replicatord.pipelines" -}}
  {{- $all := list -}}
  {{- $relays := dict -}}
  {{- range include "replicatord.relays" . | fromJsonArray -}}
    {{- $_ := set $relays .name . -}}
  {{- end -}}
  {{- range .Values.pipelines -}}
    {{- $p := dict -}}
    {{- include "replicatord.merge" (list $p $.Values.defaults) -}}
    {{- include "replicatord.merge" (list $p .) -}}
    {{- $_ := set $p "object" (printf "%s-%s" $.Release.Name (default "" .name)) -}}
    {{- $_ = set $p "component" (default "" .name) -}}
    {{- $_ = set $p.config "name" (default .name $p.config.name) -}}
    {{- if and $p.relay (not $p.load) -}}
      {{- include "replicatord.checkRelayChoice" (list $p $relays) -}}
      {{- include "replicatord.useRelay" (list $ $p (get $relays $p.relay)) -}}
    {{- end -}}
    {{- $all = append $all $p -}}
  {{- end -}}
  {{- include "replicatord.check" (list $ $all) -}}
  {{- toJson $all -}}
{{- end -}}

{{/*
Copies the second map into the first, at every depth. Unlike mergeOverwrite, it takes null to remove a key.
*/}}
{{- define "replicatord.merge" -}}
  {{- $into := first . -}}
  {{- range $key, $value := last . -}}
    {{- if kindIs "invalid" $value -}}
      {{- $_ := unset $into $key -}}
    {{- else if kindIs "map" $value -}}
      {{- $_ := set $into $key (default dict (get $into $key)) -}}
      {{- include "replicatord.merge" (list (get $into $key) $value) -}}
    {{- else -}}
      {{- $_ := set $into $key $value -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/*
A size that the schema has passed, in MiB.
*/}}
{{- define "replicatord.mebibytes" -}}
  {{- mul (regexFind "^[0-9]+" . | atoi) (ternary 1024 1 (hasSuffix "GiB" .)) -}}
{{- end -}}

{{- define "replicatord.selector" -}}
app.kubernetes.io/name: replicatord
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end -}}

{{/*
Takes the root and a pipeline or a relay, as do the templates of a pod.
*/}}
{{- define "replicatord.componentSelector" -}}
{{ include "replicatord.selector" (first .) }}
app.kubernetes.io/component: {{ quote (last .).component }}
{{- end -}}

{{- define "replicatord.componentMetadata" -}}
name: {{ quote (last .).object }}
namespace: {{ quote (first .).Release.Namespace }}
labels: {{- include "replicatord.componentSelector" . | nindent 2 }}
{{- end -}}

{{/*
The alert rules tell pipelines apart by job and name, so the job is unique in the cluster.
*/}}
{{- define "replicatord.job" -}}
{{ .Release.Namespace }}/{{ .Release.Name }}
{{- end -}}
