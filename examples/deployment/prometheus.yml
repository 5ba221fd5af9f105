rule_files:
  - covaudit.rules.yml

scrape_configs:
  - job_name: covaudit
    authorization:
      credentials_file: covaudit.token  # from: covaudit tokens create prometheus --scope metrics
    static_configs:
      - targets: ["127.0.0.1:8501"]
