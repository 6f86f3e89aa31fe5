# Scrapes an agent that has a token and serves TLS. The two files are relative to this one.
# The alerts expect the job's name.
scrape_configs:
  - job_name: hpad
    scheme: https
    authorization: {credentials_file: hpad-token}
    tls_config: {ca_file: hpad-ca.pem}
    static_configs:
      - targets: ["127.0.0.1:8642"]
