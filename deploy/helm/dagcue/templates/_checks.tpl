{{/* Refuses the mistakes that the values' schema cannot see. No message repeats a value, which may be a secret. */}}
{{- define "dagcue.checkValues" -}}
  {{- if regexMatch "://[^/:@]*:[^/]*@|[?&](ssl)?password=" .Values.database -}}
    {{- fail "database: Take the password out of the URL, and put it in the Secret as PGPASSWORD." -}}
  {{- end -}}

  {{- $config := fromToml .Values.config -}}
  {{- if hasKey $config "Error" -}}
    {{- $line := regexFind "line [0-9]+" (toString $config.Error) -}}
    {{- fail (printf "config: This is not valid TOML: see %s." ($line | default "`dagcue check`")) -}}
  {{- end -}}
  {{- if hasKey $config "database" -}}
    {{- fail "config: Take `database` out. The chart's own `database` value sets it." -}}
  {{- end -}}
  {{- include "dagcue.refuseSecrets" (list "config" $config) -}}

  {{- range $name, $value := .Values.env -}}
    {{- if has $name (list "DAGCUE_CONFIG" "DAGCUE_DATABASE" "DAGCUE_ADMIN_TOKEN") -}}
      {{- fail (printf "env.%s: The chart sets this, from `config`, `database` or `existingSecret`." $name) -}}
    {{- end -}}
    {{- if kindIs "string" $value -}}
      {{- include "dagcue.refuseSecrets" (list (print "env." $name) $value) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* Takes a path and its value. Fails on a password in a URL, or on a secret's setting that has no ${NAME}. */}}
{{- define "dagcue.refuseSecrets" -}}
  {{- $path := index . 0 -}}
  {{- $value := index . 1 -}}
  {{- if kindIs "map" $value -}}
    {{- range $key, $item := $value -}}
      {{- include "dagcue.refuseSecrets" (list (print $path "." $key) $item) -}}
    {{- end -}}
  {{- else if kindIs "slice" $value -}}
    {{- range $value -}}
      {{- include "dagcue.refuseSecrets" (list $path .) -}}
    {{- end -}}
  {{- else if and (kindIs "string" $value) $value -}}
    {{- $secretName := `(?i)(password|passphrase|secret|token|authorization|cookie|(api|access|account|private|secret)[_-]?key|key\.pem)$` -}}
    {{- $channelAddress := `^config\.channels\..+\.(url|pagerduty)$` -}}
    {{- $isSecret := or (regexMatch $secretName $path) (regexMatch $channelAddress $path) -}}
    {{- $inUrl := `(?i)://[^/:@]*:[^/@]+@|[?&;]\w*(password|pwd|secret|token)=[^&;]` -}}
    {{- $hasPassword := regexMatch $inUrl (regexReplaceAll `\$\{\w+\}` $value "") -}}
    {{- if or $hasPassword (and $isSecret (not (regexMatch `\$\{\w+\}` $value))) -}}
      {{- fail (printf "%s: Put this secret in the Secret. In `config`, refer to it as \"${NAME}\"." $path) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* Takes the Secret's data. With no admin token, one replica would make one and print it to its log. */}}
{{- define "dagcue.checkSecret" -}}
  {{- if not (get . "DAGCUE_ADMIN_TOKEN" | b64dec | trim) -}}
    {{- fail "existingSecret: Give it the key DAGCUE_ADMIN_TOKEN, from `openssl rand -hex 32`." -}}
  {{- end -}}
{{- end -}}
