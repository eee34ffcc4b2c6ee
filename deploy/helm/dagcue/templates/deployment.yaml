{{- $annotations := dict "checksum/config" (sha256sum .Values.config) -}}
{{- /* A pod gets its cloud role from these when it is made, so a change needs new pods. */ -}}
{{- with .Values.serviceAccount.annotations -}}
  {{- $_ := set $annotations "checksum/service-account" (toJson . | sha256sum) -}}
{{- end -}}
{{- /* This finds nothing under `helm template`, or while an operator has yet to make the Secret. */ -}}
{{- with lookup "v1" "Secret" .Release.Namespace .Values.existingSecret -}}
  {{- include "dagcue.checkSecret" (.data | default dict) -}}
  {{- $_ := set $annotations "checksum/secret" (toJson .data | sha256sum) -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "dagcue.name" . }}
  labels: {{- include "dagcue.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  progressDeadlineSeconds: {{ add .Values.startupSeconds 300 }}
  strategy:
    type: {{ .Values.strategy }}
    {{- if eq .Values.strategy "RollingUpdate" }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- include "dagcue.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "dagcue.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- merge $annotations (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "dagcue.serviceAccount" . }}
      # dagcue never calls Kubernetes. IRSA mounts a token of its own.
      automountServiceAccountToken: false
      # Otherwise a Service named dagcue would set DAGCUE_PORT=tcp://..., among dagcue's own variables.
      enableServiceLinks: false
      # The preStop sleep, and 30 seconds for the requests and launches in progress.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dagcue
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --host, {{ quote .Values.host }}, --port, "8750"]
          ports:
            - {name: http, containerPort: 8750}
          envFrom:
            - secretRef: {name: {{ quote .Values.existingSecret }}}
          env:
            - name: DAGCUE_CONFIG
              value: /etc/dagcue/dagcue.toml
            - name: DAGCUE_DATABASE
              value: {{ include "dagcue.literal" .Values.database }}
            # It is named here too, so that no pod starts without it.
            - name: DAGCUE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote .Values.existingSecret }}, key: DAGCUE_ADMIN_TOKEN}
            {{- range $name, $value := .Values.env }}
            - name: {{ quote $name }}
              {{- if kindIs "string" $value }}
              value: {{ include "dagcue.literal" $value }}
              {{- else }}
              valueFrom: {{- toYaml $value | nindent 16 }}
              {{- end }}
            {{- end }}
          # Nothing answers until the database is migrated.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: {{ div (add .Values.startupSeconds 4) 5 }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 8
            failureThreshold: 3
          # It may wait 5 seconds for the database.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 8
            failureThreshold: 2
          lifecycle:
            # Requests go on arriving until every proxy has learned that the pod is ending.
            preStop:
              sleep: {seconds: 5}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {{- .Values.resources | default dict | toYaml | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/dagcue, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: home, mountPath: /var/lib/dagcue}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "dagcue.name" . }}}
        - {name: tmp, emptyDir: {}}
        - {name: home, emptyDir: {}}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "dagcue.selector" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
