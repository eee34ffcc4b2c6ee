# See docs/deploying.md. The image, the database and the Secret are required.

image:
  # Build the Dockerfile, and push it to a registry of your own.
  repository: ""
  # Quote it. It may end in a digest: "1.0@sha256:...".
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

# A PostgreSQL URL with no password, such as postgresql://dagcue@db.example.com/dagcue.
database: ""

# A Secret in the release's namespace, whose keys become environment variables. It holds DAGCUE_ADMIN_TOKEN,
# PGPASSWORD, and each ${NAME} of `config`.
existingSecret: ""

# The text of dagcue.toml, without `database`. Write each secret as "${NAME}".
config: ""

# More variables. Each is text, or a source such as {secretKeyRef: {name: db-app, key: password}}.
env: {}

replicas: 2
# RollingUpdate, or Recreate, which stops every old replica before it starts a new one.
# Use Recreate for the upgrade from schema 0001.
strategy: RollingUpdate
# How long a replica may take to start, which includes migrating the database.
startupSeconds: 600
# The address to listen on. Use "::" in an IPv6 cluster.
host: 0.0.0.0

# A process uses about one core, and 512 MB with 10,000 rules.
resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 1Gi}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

service:
  type: ClusterIP
  port: 8750
  annotations: {}

ingress:
  enabled: false
  host: ""
  className: ""
  # The name of a Secret with the host's certificate.
  tlsSecret: ""
  annotations: {}

serviceAccount:
  create: true
  # The default is the Deployment's name.
  name: ""
  # Such as eks.amazonaws.com/role-arn, for SQS and MWAA.
  annotations: {}

# These go into the pod as they are. Use the volumes for a `ca_file` or a `token_file`.
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
