global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: skysweep
    authorization:
      credentials_file: /run/secrets/metrics_token # A viewer's token.
    static_configs:
      - targets: ["127.0.0.1:8080"]
