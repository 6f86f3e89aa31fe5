# Scrapes each Compose container that has the label prometheus.port, and labels its series as Pods metrics need.
# It works unchanged on Prometheus 2.42 and 3.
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
      - source_labels: [__meta_docker_container_id]
        target_label: container_id
      - source_labels: [__meta_docker_container_name]
        regex: /(.*)
        target_label: pod
      - source_labels: [__meta_docker_container_label_com_docker_compose_project]
        target_label: namespace
      - source_labels: [__meta_docker_container_label_com_docker_compose_service]
        target_label: service
      # Docker lists a container once for each port. With equal labels, those become one target.
      # If Prometheus is a container that shares only some of a service's networks, write pod for __meta_docker_network_ip.
      - source_labels: [__meta_docker_network_ip, __meta_docker_container_label_prometheus_port]
        separator: ":"
        target_label: __address__

      # Prometheus 2 also lists it once for each network, so only its primary one is kept.
      - source_labels: [__meta_docker_container_network_mode]
        target_label: __tmp_network
      # Podman names no primary network, so there it is the project's default.
      - source_labels: [__tmp_network, __meta_docker_network_label_com_docker_compose_network, __meta_docker_network_name]
        regex: ;default;(.*)
        target_label: __tmp_network
      # Prometheus 3 lists only one, which may be another and is kept. Only there does a dot match a line break.
      # VictoriaMetrics also lists one, and gives it no name.
      - source_labels: [__tmp_empty, __meta_docker_network_name]
        separator: "\n"
        regex: .(.*)|\n
        target_label: __tmp_network
      - source_labels: [__meta_docker_network_name]
        target_label: __tmp_network
        action: keepequal
