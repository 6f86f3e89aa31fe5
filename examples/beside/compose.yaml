# hpad as a service of the project that it scales. It needs the images busybox and hpad, which `make image` builds.
# Run `docker compose up -d` in this folder.
services:
  web:
    image: busybox
    pull_policy: never
    command: [busybox, httpd, -f, -p, "8080"]
    init: true
    restart: unless-stopped
    deploy:
      resources:
        reservations: {cpus: "0.02"}
        limits: {cpus: "0.2"}
    x-hpa:
      minReplicas: 1
      maxReplicas: 3
      metrics:
        - type: Resource
          resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
      # Far shorter than the defaults of 15 s and 300 s, so that there is soon something to see.
      syncPeriodSeconds: 2
      behavior:
        scaleDown: {stabilizationWindowSeconds: 10}

  hpad:
    image: hpad
    pull_policy: never
    restart: unless-stopped
    # `down` then stops hpad first, so it adds no replica that Compose does not know of.
    depends_on: [web]
    # A stop waits for draining replicas. Keep this above their own grace period.
    stop_grace_period: 1m
    environment:
      HPAD_DOCKER__PROJECTS: "[${COMPOSE_PROJECT_NAME}]"
    volumes:
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      # The containers' labels name the project's files by their path on the host.
      - .:${PWD:?run Compose in the project folder, with PWD set}:ro
      - hpad-state:/var/lib/hpad
    # The socket is as good as root already, and its group differs from host to host.
    # The one capability opens a private project folder, and the state volume.
    user: "0"
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE]
    read_only: true
    security_opt: [no-new-privileges]

volumes:
  hpad-state:
