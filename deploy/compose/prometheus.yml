global:
  scrape_interval: 5s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: replicatord
    static_configs:
      - targets: [replicatord-a:9469, replicatord-b:9469, relay:9470]
