# Scrapes an agent that serves TLS, with its read-only token (read_token_file). The two files are relative to this one.
# The alerts expect the job's name.
scrape_configs:
  - job_name: hpad
    scheme: https
    authorization: {credentials_file: hpad-read-token}
    tls_config: {ca_file: hpad-ca.pem}
    static_configs:
      - targets: ["127.0.0.1:8642"]
