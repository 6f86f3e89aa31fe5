# The rights of the job in hpad.nomad.hcl.
# For each other namespace that has a target, add a block with the same capabilities and no variables.
namespace "default" {
  capabilities = ["list-jobs", "read-job", "scale-job"]

  variables {
    path "hpad/*" {
      capabilities = ["list", "read", "write", "destroy"]
    }
  }
}
