{{/* Returns the objects' name. A Service's must start with a letter and have no dot, and a release's need not. */}}
{{- define "dagcue.name" -}}
{{- $release := replace "." "-" .Release.Name -}}
{{- ternary $release (print "dagcue-" $release) (hasPrefix "dagcue" $release) -}}
{{- end -}}

{{- define "dagcue.selector" -}}
app.kubernetes.io/name: dagcue
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end -}}

{{- define "dagcue.labels" -}}
{{ include "dagcue.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "dagcue.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "dagcue.name" .) | quote -}}
{{- end -}}

{{/* Quotes a variable's value, in which Kubernetes would otherwise expand $(NAME) and halve $$. */}}
{{- define "dagcue.literal" -}}
{{- replace "$" "$$" . | quote -}}
{{- end -}}
