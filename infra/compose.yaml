# A head and its workers on one Linux host. It passes `docker compose config`, but has never been run.
# See docs/reference/deploying.md. The host's network is used because controllers are told the address to push to.
name: skysweep

x-node: &node
  image: skysweep:fleet
  build: { context: .., dockerfile: infra/Dockerfile, target: fleet }
  network_mode: host
  init: true
  restart: unless-stopped
  shm_size: 2gb
  stop_grace_period: 1m
  logging: &logging
    driver: local

services:
  head:
    <<: *node
    environment:
      ADDRESS: ${ADDRESS:?set it to this host's IP address on the network of the search}
      SKYSWEEP_RAY__ADDRESS: auto
      SKYSWEEP_RAY__INGEST_ACTORS: "2"
    entrypoint: [sh, -c]
    # What `up` prints holds a token, so it stays out of Docker's log.
    command:
      - >-
        skysweep node head --detach --address "$$ADDRESS" --cpus 0
        && exec skysweep up --lan --lan-address "$$ADDRESS" >/dev/null
    volumes: [data:/home/skysweep/.local/share/skysweep, token:/home/skysweep/.ray]

  worker:
    <<: *node
    command: [node, join, "${ADDRESS}:6380"]
    depends_on: [head]
    healthcheck:
      test: [CMD, test, -e, .local/state/skysweep/node/ready]
    volumes: [token:/home/skysweep/.ray:ro]

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    network_mode: host
    restart: unless-stopped
    logging: *logging
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=2GB
      - --web.listen-address=127.0.0.1:9090
    secrets: [metrics_token]
    volumes: [./prometheus:/etc/prometheus:ro, metrics:/prometheus]

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.1
    network_mode: host
    restart: unless-stopped
    logging: *logging
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    secrets: [grafana_password]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/skysweep.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/skysweep.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/skysweep.json:ro

secrets:
  metrics_token: { file: "${HOME}/.config/skysweep/metrics_token" }
  grafana_password: { file: "${HOME}/.config/skysweep/grafana_password" }

volumes:
  data:
  token:
  metrics:
