name: hpad-demo
services:
  worker:
    image: hpad-demo-shop
    pull_policy: never
    command: [/shop, worker, "queue:8080"]
    deploy:
      resources:
        reservations: {cpus: "0.2"}
  queue:
    image: hpad-demo-shop
    pull_policy: never
    command: [/shop, rush, ":8080"]
    profiles: [load]
