# For `nomad agent -dev`: a Nomad of the demo's own, on ports of its own, that talks to nothing else.
disable_update_check = true

ports {
  http = 14646
  rpc  = 14647
  serf = 14648
}

consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}

client {
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
}

# Without this, Nomad measures no CPU or memory.
telemetry {
  publish_allocation_metrics = true
}
