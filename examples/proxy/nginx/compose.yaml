# A scaled service behind nginx, which is told the replicas' addresses whenever they change.
services:
  web:
    image: busybox
    command: [busybox, httpd, -f, -p, "8080", -h, /www]
    init: true
    restart: unless-stopped
    configs: [{source: page, target: /www/cgi-bin/index.cgi, mode: 0555}]
    # nginx hears of a replica once this passes.
    healthcheck: {test: [CMD, busybox, wget, -qO-, "http://127.0.0.1:8080/"], interval: 2s}
    labels:
      hpad.requests.cpu: 100m
      # After nginx has dropped a replica, its open requests have this long.
      hpad.drain: 10s
    x-hpa: {maxReplicas: 5}

  proxy:
    image: nginx:alpine
    command: [nginx, -g, daemon off;]
    restart: unless-stopped
    depends_on: [web]
    ports: ["127.0.0.1:${PORT:-8080}:80"]
    configs:
      - {source: nginx, target: /etc/nginx/nginx.conf}
      - {source: servers, target: /etc/nginx/web.servers}
      - {source: set-servers, target: /set-servers}
    labels:
      hpad.on-change.web: sh /set-servers

configs:
  nginx:
    content: |
      events {}
      http {
        upstream web { include web.servers; }
        server {
          listen 80;
          location / { proxy_pass http://web; }
        }
      }
  # Until hpad's first sync.
  servers:
    content: server web:8080;
  set-servers:
    content: |
      set -e
      {
        echo "server 127.0.0.1:1 down;" # nginx refuses an empty list
        for address in $$HPAD_ADDRESSES; do echo "server $$address:8080;"; done
      } >/etc/nginx/web.servers
      nginx -s reload
  # A request that takes a while, and says which replica had it.
  page:
    content: |
      #!/bin/sh
      sleep 0.5
      printf 'Content-Type: text/plain\r\n\r\n%s\n' "$$(hostname)"
