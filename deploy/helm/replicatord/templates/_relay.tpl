{{/*
The relays, as a JSON list. Each is merged into relayDefaults and checked, and has "component" and "object" as a pipeline has.
*/}}
{{- define "replicatord.relays" -}}
  {{- $all := list -}}
  {{- range .Values.relays -}}
    {{- $r := dict "secrets" dict -}}
    {{- include "replicatord.merge" (list $r $.Values.relayDefaults) -}}
    {{- include "replicatord.merge" (list $r .) -}}
    {{- $_ := set $r "component" (printf "relay-%s" (default "" .name)) -}}
    {{- $_ = set $r "object" (printf "%s-%s" $.Release.Name $r.component) -}}
    {{- $all = append $all $r -}}
  {{- end -}}
  {{- include "replicatord.checkRelays" (list $ $all) -}}
  {{- toJson $all -}}
{{- end -}}

{{/*
Takes the root, a pipeline and the relay that it names. It gives the pipeline the address of each of that relay's pods, since the
pipeline must tell them apart, and the relay's account and CA unless it has its own.
*/}}
{{- define "replicatord.useRelay" -}}
  {{- $p := index . 1 -}}
  {{- $r := last . -}}
  {{- $hosts := list -}}
  {{- range until (int $r.replicas) -}}
    {{- $hosts = append $hosts (printf "%s-%d.%[1]s.%[3]s.svc:3307" $r.object . (first $).Release.Namespace) -}}
  {{- end -}}
  {{- $secure := not (empty (dig "secrets" "serve" "certificate" nil $r)) -}}
  {{- if $hosts -}}
    {{- $url := printf "%s%s?ssl-mode=%s" (regexFind "^mysql://[^@]+@" $r.source) (join "," $hosts) (ternary "verify_identity" "disabled" $secure) -}}
    {{- include "replicatord.merge" (list $p (dict "config" (dict "source" (dict "relay" $url)))) -}}
  {{- end -}}
  {{- range $kind, $secret := dict "password" (dig "secrets" "source" "password" nil $r) "ca" (and $secure (dig "secrets" "serve" "ca" nil $r)) -}}
    {{- if and $secret (not (dig "secrets" "relay" $kind nil $p)) -}}
      {{- include "replicatord.merge" (list $p (dict "secrets" (dict "relay" (dict $kind $secret)))) -}}
    {{- end -}}
  {{- end -}}
  {{- if not (dig "secrets" "relay" "password" nil $p) -}}
    {{- fail (printf "pipeline %s: relay %s has no password for its source: list that user in its accounts, and name the password in the pipeline's secrets.relay.password" $p.name $r.name) -}}
  {{- end -}}
{{- end -}}

{{/*
A relay's arguments, as a JSON list. Its directory lies below the volume's root, which it may not own and so could not make private.
*/}}
{{- define "replicatord.relayArguments" -}}
  {{- $arguments := list "relay" (printf "--source=%s" (include "replicatord.url" (list . "source" .source))) "--dir=/var/lib/replicatord/relay" "--serve=:3307" "--listen=:9470" -}}
  {{- range $flag, $value := dict "start" .start "retention" .retention "max-size" .maxSize -}}
    {{- with $value -}}
      {{- $arguments = append $arguments (printf "--%s=%s" $flag .) -}}
    {{- end -}}
  {{- end -}}
  {{- $certificate := dig "secrets" "serve" "certificate" nil . -}}
  {{- range $argument, $given := dict
      "--accept-plain-files" .acceptPlainFiles
      "--serve-without-tls" .withoutTLS
      "--serve-cert=/etc/replicatord/serve/tls.crt" $certificate
      "--serve-key=/etc/replicatord/serve/tls.key" $certificate
      "--accounts=/etc/replicatord/serve/accounts" (dig "secrets" "serve" "accounts" nil .) -}}
    {{- if $given -}}
      {{- $arguments = append $arguments $argument -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $arguments -}}
{{- end -}}

{{/*
The pod of a StatefulSet. Takes the root and a relay.
*/}}
{{- define "replicatord.relayPod" -}}
{{- $r := last . -}}
metadata:
  labels: {{- include "replicatord.podLabels" . | nindent 4 }}
  annotations: {{- default dict $r.podAnnotations | toYaml | nindent 4 }}
spec:
  {{- include "replicatord.podSettings" . | nindent 2 }}
  {{- include "replicatord.placement" . | nindent 2 }}
  containers:
    - name: relay
      {{- include "replicatord.containerSettings" (append . (include "replicatord.mebibytes" $r.memory)) | nindent 6 }}
      args: {{ include "replicatord.relayArguments" $r }}
      ports: [{name: mysql, containerPort: 3307}, {name: http, containerPort: 9470}]
      {{- /* A start reads the last file through before it listens, and one transaction can make that file huge. */}}
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 2
        failureThreshold: 1800
      {{- include "replicatord.probes" . | nindent 6 }}
      {{- if dig "secrets" "source" "password" nil $r }}
      env: [{name: REPLICATORD_SOURCE_PASSWORD_FILE, value: /etc/replicatord/source/password}]
      {{- end }}
      volumeMounts: [{name: files, mountPath: /etc/replicatord, readOnly: true}, {name: binlog, mountPath: /var/lib/replicatord}]
  volumes:
    - name: files
      projected:
        defaultMode: 288 {{- /* 0440 */}}
        sources:
          {{- with include "replicatord.secretFiles" (dict "secrets" (pick $r.secrets "source")) | trim }}{{ nindent 10 . }}{{ end }}
          {{- with dig "secrets" "serve" "certificate" nil $r }}
          - secret:
              name: {{ quote .name }}
              items: [{key: tls.crt, path: serve/tls.crt}, {key: tls.key, path: serve/tls.key}]
          {{- end }}
          {{- with dig "secrets" "serve" "accounts" nil $r }}
          - secret:
              name: {{ quote .name }}
              items: [{key: {{ quote .key }}, path: serve/accounts}]
          {{- end }}
{{- end -}}
