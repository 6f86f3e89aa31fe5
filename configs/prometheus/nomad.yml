# Scrapes each Nomad service that has the tag prometheus, and labels its series as Pods metrics need.
# Nomad discovery needs Prometheus 2.37 or later.
#
#   service {
#     provider = "nomad"
#     port     = "http"
#     tags     = ["prometheus"]
#   }
scrape_configs:
  - job_name: nomad
    nomad_sd_configs:
      - server: http://127.0.0.1:4646
        # Each entry covers one namespace, by default this one:
        # namespace: default
        # Until a new replica is found, it counts as unmeasured.
        refresh_interval: 5s
    relabel_configs:
      - source_labels: [__meta_nomad_tags]
        regex: .*,prometheus,.*
        action: keep
      # Discovery has no label for the allocation, but the service's ID holds its ID.
      - source_labels: [__meta_nomad_service_id]
        regex: _nomad-task-([0-9a-f-]{36})-.*
        target_label: alloc_id
      - source_labels: [alloc_id]
        target_label: pod
      - source_labels: [__meta_nomad_namespace]
        target_label: namespace
      - source_labels: [__meta_nomad_service]
        target_label: service
