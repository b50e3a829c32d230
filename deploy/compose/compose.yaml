# A stack to try replicatord on: a shop that takes an order every second, its copy,
# a relay, a leader and a standby, and their monitoring. See docs/install.md.
name: replicatord

x-password: &password ${PASSWORD:?choose one, and write PASSWORD=… into deploy/compose/.env}

x-confined: &confined
  image: replicatord
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  restart: unless-stopped

x-instance: &instance
  <<: *confined
  command: [run]
  # So that the other verbs need no flags under 'docker compose exec'.
  environment:
    REPLICATORD_CONFIG: /etc/replicatord/replicatord.yaml
    REPLICATORD_SOURCE_PASSWORD: *password
    REPLICATORD_TARGET_PASSWORD: *password
  volumes: [./replicatord.yaml:/etc/replicatord/replicatord.yaml:ro]
  # No health check is waited for: an instance retries until the servers answer.
  depends_on: [source, target, relay]

services:
  source:
    image: ${MYSQL_IMAGE:-mysql:8.4}
    command: [--server-id=1, --gtid-mode=ON, --enforce-gtid-consistency=ON]
    environment: {MYSQL_ROOT_PASSWORD: *password, MYSQL_USER: repl, MYSQL_PASSWORD: *password}
    volumes: [source:/var/lib/mysql, ./source.sql:/docker-entrypoint-initdb.d/source.sql:ro]

  target:
    image: ${MYSQL_IMAGE:-mysql:8.4}
    command: [--server-id=2, --local-infile=ON]
    environment: {MYSQL_ROOT_PASSWORD: *password, MYSQL_USER: apply, MYSQL_PASSWORD: *password}
    volumes: [target:/var/lib/mysql, ./target.sql:/docker-entrypoint-initdb.d/target.sql:ro]

  relay:
    <<: *confined
    hostname: relay
    command: [relay]
    environment:
      REPLICATORD_SOURCE: mysql://repl@source?ssl-mode=required
      REPLICATORD_SOURCE_PASSWORD: *password
      REPLICATORD_DIR: /var/lib/replicatord/relay
      REPLICATORD_MAX_SIZE: 5GiB
      # Only this stack's network reaches the port. Elsewhere, give REPLICATORD_SERVE_CERT and REPLICATORD_SERVE_KEY.
      REPLICATORD_SERVE: :3307
      REPLICATORD_SERVE_WITHOUT_TLS: "true"
      REPLICATORD_LISTEN: :9470
    volumes: [relay:/var/lib/replicatord]
    ports: [127.0.0.1:9471:9470]
    depends_on: [source]

  replicatord-a:
    <<: *instance
    hostname: replicatord-a
    ports: [127.0.0.1:9469:9469]

  replicatord-b:
    <<: *instance
    hostname: replicatord-b
    ports: [127.0.0.1:9470:9469]

  prometheus:
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: [127.0.0.1:9090:9090]

  grafana:
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    environment:
      GF_SECURITY_ADMIN_PASSWORD: *password
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/replicatord.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/replicatord.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/replicatord.yml:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/replicatord.json:ro
    ports: [127.0.0.1:3000:3000]

volumes:
  source:
  relay:
  target:
