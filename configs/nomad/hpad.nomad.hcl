# Two agents that take turns, and run the policies in the cluster's `scaling` blocks.
# docs/guides/high-availability.md has the steps.

variable "hpad" {
  description = "The path of the hpad program on each node."
  default     = "/usr/bin/hpad"
}

variable "driver" {
  description = "exec or raw_exec."
  default     = "exec"
}

variable "prometheus" {
  description = "The URL of the Prometheus server, if any policy needs one."
  default     = ""
}

job "hpad" {
  # A full cluster must not keep its autoscaler out.
  priority = 80

  group "agent" {
    count = 2

    spread {
      attribute = "${node.unique.id}"
    }

    # The history is kept here. A new allocation copies it from the other agent.
    ephemeral_disk {
      size   = 800
      sticky = true
    }

    network {
      port "http" {}
    }

    service {
      name     = "hpad"
      provider = "nomad"
      port     = "http"

      check {
        type     = "http"
        path     = "/healthz"
        interval = "10s"
        timeout  = "5s"

        check_restart {
          limit = 3
          grace = "30s"
        }
      }
    }

    task "hpad" {
      driver       = var.driver
      kill_timeout = "30s"

      config {
        command = var.hpad
        args    = ["agent", "--ha", "--listen", "${NOMAD_ADDR_http}"]
      }

      identity {
        file = true
      }

      env {
        HPAD_NOMAD__ADDRESS    = "unix://${NOMAD_SECRETS_DIR}/api.sock"
        HPAD_NOMAD__TOKEN_FILE = "${NOMAD_SECRETS_DIR}/nomad_token"
        HPAD_TOKEN_FILE        = "${NOMAD_SECRETS_DIR}/api-token"
        HPAD_PROMETHEUS        = var.prometheus
        HPAD_STATE_DIR         = "${NOMAD_ALLOC_DIR}/data/hpad"
        HPAD_HISTORY__MAX_SIZE = "500Mi"
      }

      # The agent reads the file for each request, so a new token needs no restart.
      template {
        data        = "{{ with nomadVar \"nomad/jobs/hpad\" }}{{ .token }}{{ end }}"
        destination = "secrets/api-token"
        change_mode = "noop"
      }

      resources {
        cpu    = 100
        memory = 256
      }
    }
  }
}
