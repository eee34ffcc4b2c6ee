# dagcue on PostgreSQL, for an Airflow that you have already.
# Untried: `docker compose config` accepts it, but it has not been run. See docs/deploying.md.
name: dagcue

services:
  dagcue:
    build: .
    environment:
      DAGCUE_DATABASE: postgresql://dagcue@db/dagcue
      PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
      DAGCUE_ADMIN_TOKEN: ${DAGCUE_ADMIN_TOKEN:?Choose a long random admin token}
      DAGCUE_AIRFLOW_URL: ${DAGCUE_AIRFLOW_URL:?Say where Airflow is, such as http://host.docker.internal:8080}
      DAGCUE_AIRFLOW_USERNAME: ${DAGCUE_AIRFLOW_USERNAME:-}
      DAGCUE_AIRFLOW_PASSWORD: ${DAGCUE_AIRFLOW_PASSWORD:-}
      DAGCUE_AIRFLOW_TOKEN: ${DAGCUE_AIRFLOW_TOKEN:-}
    # For sources, hooks, channels and teams:
    # volumes: ["./dagcue.toml:/var/lib/dagcue/dagcue.toml:ro"]
    ports: ["127.0.0.1:8750:8750"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    depends_on:
      db: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 30s

  db:
    image: postgres:17
    environment:
      POSTGRES_USER: dagcue
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dagcue]
      interval: 5s
      retries: 24
    restart: unless-stopped

volumes:
  database:
