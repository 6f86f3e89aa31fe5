# A scaled service behind Traefik, which routes to each healthy container. So a replica turns unhealthy before it stops.
services:
  web:
    image: busybox
    command: [busybox, httpd, -f, -p, "8080", -h, /www]
    init: true
    restart: unless-stopped
    configs: [{source: page, target: /www/cgi-bin/index.cgi, mode: 0555}]
    # The mark is on a tmpfs, so a container that is started again has lost it.
    tmpfs: [/run]
    pre_stop: [{command: [touch, /run/draining]}]
    healthcheck:
      test: test ! -e /run/draining && busybox wget -qO- http://127.0.0.1:8080/
      interval: 1s
      retries: 2
    labels:
      hpad.requests.cpu: 100m
      # Longer than interval × retries, the 2 s that Traefik takes to apply a change, and the longest request.
      hpad.drain: 10s
      traefik.enable: "true"
      traefik.http.routers.web.rule: PathPrefix(`/`)
      traefik.http.services.web.loadbalancer.server.port: "8080"
    x-hpa: {maxReplicas: 5}

  proxy:
    image: traefik:v3
    command:
      - --entrypoints.web.address=:80
      - --providers.docker.exposedbydefault=false
      - --providers.docker.constraints=Label(`com.docker.compose.project`, `${COMPOSE_PROJECT_NAME}`)
      - --global.checknewversion=false
    restart: unless-stopped
    ports: ["127.0.0.1:${PORT:-8080}:80"]
    volumes: ["${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock:ro"]

configs:
  # A request that takes a while, and says which replica had it.
  page:
    content: |
      #!/bin/sh
      sleep 0.5
      printf 'Content-Type: text/plain\r\n\r\n%s\n' "$$(hostname)"
