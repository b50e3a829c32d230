{{/*
A pipeline's configuration file. It names the files of replicatord.secretFiles, which
replicatord reads at each connect, so a changed Secret needs no restart.
*/}}
{{- define "replicatord.config" -}}
  {{- $config := deepCopy .config -}}
  {{- range $side := list "source" "target" -}}
    {{- $server := get $config $side -}}
    {{- $_ := set $server "url" (include "replicatord.url" (list $ $side $server.url)) -}}
    {{- if dig "secrets" $side "password" nil $ -}}
      {{- $_ = set $server "password_file" (printf "/etc/replicatord/%s/password" $side) -}}
    {{- end -}}
  {{- end -}}
  {{- if dig "secrets" "mask" "key" nil $ -}}
    {{- $_ := set $config "mask_key_file" "/etc/replicatord/mask/key" -}}
  {{- end -}}
  {{- with $config.source.relay -}}
    {{- $_ := set $config.source "relay" (include "replicatord.url" (list $ "relay" .)) -}}
  {{- end -}}
  {{- with dig "throttle" "replicas" nil $config -}}
    {{- $urls := list -}}
    {{- range . -}}
      {{- $urls = append $urls (include "replicatord.url" (list $ "source" .)) -}}
    {{- end -}}
    {{- $_ := set $config.throttle "replicas" $urls -}}
  {{- end -}}
  {{- toYaml $config -}}
{{- end -}}

{{/*
What a running process refuses to reload, so that a change of it must roll the pods. They reload all else from the mounted file.
*/}}
{{- define "replicatord.fixedSettings" -}}
  {{- list (pick .config "name" "target" "lease_timeout" "memory") (empty .config.tables) | toJson -}}
{{- end -}}

{{/*
Takes a pipeline or a relay, a side and a URL, and adds that side's certificates to the URL. The side relay has no other place for its password.
*/}}
{{- define "replicatord.url" -}}
  {{- $side := index . 1 -}}
  {{- $secrets := dig "secrets" $side dict (first .) -}}
  {{- $files := list -}}
  {{- if and (eq $side "relay") $secrets.password -}}
    {{- $files = append $files "password-file=/etc/replicatord/relay/password" -}}
  {{- end -}}
  {{- if $secrets.ca -}}
    {{- $files = append $files (printf "ssl-ca=/etc/replicatord/%s/ca.crt" $side) -}}
  {{- end -}}
  {{- if $secrets.clientCertificate -}}
    {{- $files = append $files (printf "ssl-cert=/etc/replicatord/%s/tls.crt&ssl-key=/etc/replicatord/%[1]s/tls.key" $side) -}}
  {{- end -}}
  {{- list (last .) (join "&" $files) | compact | join (ternary "&" "?" (contains "?" (last .))) -}}
{{- end -}}

{{/*
A pipeline's Secrets, as sources of the volume at /etc/replicatord.
*/}}
{{- define "replicatord.secretFiles" -}}
{{- range $side, $secrets := .secrets }}
{{- with $secrets.password }}
- secret:
    name: {{ quote .name }}
    items: [{key: {{ quote .key }}, path: {{ $side }}/password}]
{{- end }}
{{- with $secrets.key }}
- secret:
    name: {{ quote .name }}
    items: [{key: {{ quote .key }}, path: {{ $side }}/key}]
{{- end }}
{{- with $secrets.ca }}
- secret:
    name: {{ quote .name }}
    items: [{key: {{ quote .key }}, path: {{ $side }}/ca.crt}]
{{- end }}
{{- with $secrets.clientCertificate }}
- secret:
    name: {{ quote .name }}
    items: [{key: tls.crt, path: {{ $side }}/tls.crt}, {key: tls.key, path: {{ $side }}/tls.key}]
{{- end }}
{{- end }}
{{- end -}}
