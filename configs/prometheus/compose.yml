# Scrapes each Compose container that has the label prometheus.port, and labels its series as Pods metrics need.
#
#   services:
#     web:
#       labels: {prometheus.port: "8080"}
scrape_configs:
  - job_name: compose
    docker_sd_configs:
      - host: unix:///var/run/docker.sock
        # Until a new replica is found, it counts as unmeasured.
        refresh_interval: 5s
        filters:
          - {name: label, values: [prometheus.port, com.docker.compose.oneoff=False]}
    relabel_configs:
      # Docker lists a container once for each port. With equal labels, those become one target.
      - source_labels: [__meta_docker_network_ip, __meta_docker_container_label_prometheus_port]
        separator: ":"
        target_label: __address__
      - source_labels: [__meta_docker_container_id]
        target_label: container_id
      - source_labels: [__meta_docker_container_name]
        regex: /(.*)
        target_label: pod
      - source_labels: [__meta_docker_container_label_com_docker_compose_project]
        target_label: namespace
      - source_labels: [__meta_docker_container_label_com_docker_compose_service]
        target_label: service
      # It is also listed once for each network, and would be scraped and summed once for each.
      # If the service is not in its project's default network, name the one that Prometheus is in.
      - source_labels: [__meta_docker_network_label_com_docker_compose_network]
        regex: default
        action: keep
