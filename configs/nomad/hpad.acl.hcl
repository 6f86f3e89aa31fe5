# The rights of the job in hpad.nomad.hcl.
# For each other namespace that has a target, add a block with the same capabilities and no variables.
# On Nomad 1.11.2 and later, also add "fail-deployment" and "tag-job-version": docs/targets/nomad.md says what they allow.
namespace "default" {
  capabilities = ["list-jobs", "read-job", "scale-job"]

  variables {
    path "hpad/*" {
      capabilities = ["read", "write", "destroy"]
    }
  }
}
