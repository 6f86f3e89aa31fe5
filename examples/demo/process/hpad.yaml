process:
  worker:
    command: [shop, worker, "127.0.0.1:18080"]
    requests: {cpu: 200m}
