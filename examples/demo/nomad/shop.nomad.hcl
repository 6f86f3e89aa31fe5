variable "shop" {
  description = "The path of the shop program"
}

job "shop" {
  group "worker" {
    task "worker" {
      driver = "raw_exec"
      config {
        command = var.shop
        args    = ["worker", "127.0.0.1:18080"]
      }
      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
