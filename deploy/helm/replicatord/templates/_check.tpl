{{/*
Refuses what values.schema.json cannot tell, or cannot explain. Takes the root and the merged pipelines.
No message quotes a URL, since any part of a malformed one may be a password.
*/}}
{{- define "replicatord.check" -}}
  {{- $root := first . -}}
  {{- if not (or (last .) $root.Values.relays) -}}
    {{- fail "pipelines is empty: list at least one, as the chart's values.yaml shows" -}}
  {{- end -}}
  {{- if not (regexMatch "^[a-z][-a-z0-9]*$" $root.Release.Name) -}}
    {{- fail "the release's name is also a Service's: start it with a letter, and use no dot" -}}
  {{- end -}}
  {{- if or $root.Values.defaults.name $root.Values.defaults.config.name -}}
    {{- fail "defaults has a name: give each pipeline its own" -}}
  {{- end -}}
  {{- $objects := dict -}}
  {{- $states := dict -}}
  {{- range $i, $p := last . -}}
    {{- if not (regexMatch "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$" (default "" $p.name)) -}}
      {{- fail (printf "pipelines[%d] cannot have the name %q: use a-z, 0-9 and inner hyphens; config.name takes any other for the state on the target" $i (default "" $p.name)) -}}
    {{- end -}}
    {{- if gt (len $p.object) 52 -}}
      {{- fail (printf "%s is longer than 52 characters: shorten the name of the release or of the pipeline" $p.object) -}}
    {{- end -}}
    {{- if or (hasKey $objects $p.name) (hasKey $states $p.config.name) -}}
      {{- fail (printf "two pipelines are named %q: give each its own name" (ternary $p.name $p.config.name (hasKey $objects $p.name))) -}}
    {{- end -}}
    {{- $_ := set $objects $p.name true -}}
    {{- $_ = set $states $p.config.name true -}}
    {{- range list "replicatord.checkServers" "replicatord.checkSecrets" "replicatord.checkConfig" "replicatord.checkPod" -}}
      {{- with include . $p -}}
        {{- fail (printf "pipeline %s: %s" $p.name (trimSuffix "; " .)) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/*
Takes the root and the merged relays.
*/}}
{{- define "replicatord.checkRelays" -}}
  {{- $root := first . -}}
  {{- if $root.Values.relayDefaults.name -}}
    {{- fail "relayDefaults has a name: give each relay its own" -}}
  {{- end -}}
  {{- $components := dict -}}
  {{- range $root.Values.pipelines -}}
    {{- $_ := set $components (default "" .name) true -}}
  {{- end -}}
  {{- range $i, $r := last . -}}
    {{- if not (regexMatch "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$" (default "" $r.name)) -}}
      {{- fail (printf "relays[%d] cannot have the name %q: use a-z, 0-9 and inner hyphens" $i (default "" $r.name)) -}}
    {{- end -}}
    {{- if gt (len $r.object) 52 -}}
      {{- fail (printf "%s is longer than 52 characters: shorten the name of the release or of the relay" $r.object) -}}
    {{- end -}}
    {{- if hasKey $components $r.component -}}
      {{- fail (printf "relay %s would share the name %s with another relay or a pipeline: rename one of them" $r.name $r.object) -}}
    {{- end -}}
    {{- $_ := set $components $r.component true -}}
    {{- range list "replicatord.checkRelay" "replicatord.checkSecrets" "replicatord.checkPod" -}}
      {{- with include . $r -}}
        {{- fail (printf "relay %s: %s" $r.name (trimSuffix "; " .)) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/*
Takes a pipeline that names a relay, and the relays by name.
*/}}
{{- define "replicatord.checkRelayChoice" -}}
  {{- $p := first . -}}
  {{- if not (hasKey (last .) $p.relay) -}}
    {{- fail (printf "pipeline %s: relay is not the name of one in relays: list it there, or give the URL of one elsewhere as config.source.relay" $p.name) -}}
  {{- else if dig "source" "relay" "" $p.config -}}
    {{- fail (printf "pipeline %s has both relay and config.source.relay: keep one of the two" $p.name) -}}
  {{- end -}}
{{- end -}}

{{/*
Each of these prints the faults of a pipeline or a relay.
*/}}
{{- define "replicatord.checkRelay" -}}
  {{- include "replicatord.checkURL" (list "source" "source" (default "" .source)) -}}
  {{- if not (dig "storage" "size" "" .) -}}
    {{- print "storage.size is missing: give room for all that the source logs during the retention, such as 200Gi; " -}}
  {{- end -}}
  {{- if not (or .withoutTLS (dig "secrets" "serve" "certificate" nil .)) -}}
    {{- print "it has no certificate: name a TLS Secret in secrets.serve.certificate, or set withoutTLS where the network is trusted with all of the source's rows; " -}}
  {{- end -}}
  {{- if not (or (dig "secrets" "source" "password" nil .) (dig "secrets" "serve" "accounts" nil .)) -}}
    {{- print "it could admit no reader: name a Secret in secrets.source.password or secrets.serve.accounts; " -}}
  {{- end -}}
  {{- if lt (include "replicatord.mebibytes" .memory | atoi) 128 -}}
    {{- print "memory must be at least 128MiB; " -}}
  {{- end -}}
{{- end -}}

{{- define "replicatord.checkSecrets" -}}
  {{- range $side, $secrets := .secrets -}}
    {{- range $kind, $secret := $secrets -}}
      {{- $whole := has $kind (list "clientCertificate" "certificate") -}}
      {{- if not (and $secret.name (or $secret.key $whole)) -}}
        {{- printf "secrets.%s.%s needs the name of a Secret%s; " $side $kind (ternary "" " and a key of it" $whole) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- define "replicatord.checkServers" -}}
  {{- range $side := list "source" "target" -}}
    {{- $server := default dict (get $.config $side) -}}
    {{- if or (hasKey $server "password") (hasKey $server "password_file") -}}
      {{- printf "config.%s has a password, and config lands in a ConfigMap: name a Secret in secrets.%[1]s.password; " $side -}}
    {{- end -}}
    {{- include "replicatord.checkURL" (list (printf "config.%s.url" $side) $side (default "" $server.url)) -}}
  {{- end -}}
  {{- if or (hasKey .config "mask_key") (hasKey .config "mask_key_file") -}}
    {{- print "config has a mask key, and config lands in a ConfigMap: name a Secret in secrets.mask.key; " -}}
  {{- end -}}
  {{- with dig "source" "relay" "" .config -}}
    {{- include "replicatord.checkURL" (list "config.source.relay" "relay" .) -}}
  {{- end -}}
  {{- range dig "throttle" "replicas" list .config -}}
    {{- include "replicatord.checkURL" (list "config.throttle.replicas" "source" .) -}}
  {{- end -}}
{{- end -}}

{{- define "replicatord.checkURL" -}}
  {{- $key := index . 0 -}}
  {{- $side := index . 1 -}}
  {{- $url := index . 2 -}}
  {{- if regexMatch "^mysql://[^@]*:.*@|[?&]password=" $url -}}
    {{- printf "%s holds a password, which would be stored outside a Secret: take it out, and name a Secret in secrets.%s.password; " $key $side -}}
  {{- else if not (regexMatch `^mysql://[^:@/?#\s]+@[^@?#]+(\?[^@#]+)?$` $url) -}}
    {{- printf "%s is missing or malformed: write it as mysql://user@host[:port][/database]; " $key -}}
  {{- else if and (contains "?" $url) (not (regexMatch `^[^?]*\?((ssl-mode|timeout)=[^&]+(&|$))+$` $url)) -}}
    {{- printf "%s takes only the parameters ssl-mode and timeout here: name files in secrets.%s; " $key $side -}}
  {{- end -}}
{{- end -}}

{{- define "replicatord.checkConfig" -}}
  {{- range $key, $why := dict
      "listen" "the pods listen on port 9469"
      "web_config_file" "the probes could not log in"
      "pipelines" "list them in the chart's pipelines" -}}
    {{- if hasKey $.config $key -}}
      {{- printf "remove config.%s: %s; " $key $why -}}
    {{- end -}}
  {{- end -}}
  {{- if lt (include "replicatord.mebibytes" .config.memory | atoi) 96 -}}
    {{- print "config.memory must be at least 96MiB; " -}}
  {{- end -}}
  {{- if and (hasKey . "load") (not .load.schedule) -}}
    {{- print "load needs a schedule, such as \"0 3 * * *\"; " -}}
  {{- end -}}
  {{- $modes := list -}}
  {{- range default (list "all") .config.tables -}}
    {{- $modes = append $modes (default $.config.mode (and (kindIs "map" .) .mode)) -}}
  {{- end -}}
  {{- range compact $modes | uniq -}}
    {{- if eq (hasPrefix "cdc_" .) (hasKey $ "load") -}}
      {{- printf "the mode %s %s; " . (ternary "follows the binlog: remove load" "is for a bounded load: add load.schedule" (hasKey $ "load")) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- define "replicatord.checkPod" -}}
  {{- range $kind, $amounts := .resources -}}
    {{- if hasKey $amounts "memory" -}}
      {{- printf "remove resources.%s.memory: it is %s; " $kind (ternary "the sum of config.memory and extraMemory" "set by memory" (hasKey $ "config")) -}}
    {{- end -}}
  {{- end -}}
  {{- range .env -}}
    {{- if hasPrefix "REPLICATORD_" .name -}}
      {{- printf "env has %s, which would override what the chart has checked: use config or secrets; " .name -}}
    {{- end -}}
  {{- end -}}
  {{- range $label, $_ := .podLabels -}}
    {{- if regexMatch `^app\.kubernetes\.io/(name|instance|component)$` $label -}}
      {{- printf "remove %s from podLabels: the chart selects pods by it; " $label -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
