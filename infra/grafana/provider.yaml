apiVersion: 1
providers:
  - { name: Skysweep, type: file, options: { path: /etc/grafana/dashboards } }
