{{- include "dagcue.checkValues" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "dagcue.name" . }}
  labels: {{- include "dagcue.labels" . | nindent 4 }}
data:
  dagcue.toml: {{ quote .Values.config }}
