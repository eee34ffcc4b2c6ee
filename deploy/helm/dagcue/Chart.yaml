apiVersion: v2
name: dagcue
description: Business trigger rules that launch Airflow DAGs exactly once, and say why
type: application
version: 0.1.0
# The preStop sleep needs it.
kubeVersion: ">=1.30.0-0"
