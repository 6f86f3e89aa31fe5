# The .deb and the .rpm. packaging/dist sets the variables.
name: hpad
description: The Kubernetes HorizontalPodAutoscaler for Nomad, Docker Compose and plain processes
# dpkg warns of a package that has none.
maintainer: hpad
section: admin
arch: ${ARCH}
version: ${VERSION}
version_schema: none
depends: [systemd]
# Modes do not depend on the umask of the clone.
contents:
  - {src: "dist/hpad-linux-${ARCH}", dst: /usr/bin/hpad, expand: true, file_info: {mode: 0755}}
  - {src: systemd/hpad.service, dst: /usr/lib/systemd/system/hpad.service, file_info: {mode: 0644}}
  - {src: systemd/hpad.sysusers, dst: /usr/lib/sysusers.d/hpad.conf, file_info: {mode: 0644}}
  - {dst: /usr/share/hpad, type: dir}
  - {src: systemd/docker.conf, dst: /usr/share/hpad/docker.conf, file_info: {mode: 0644}}
  - {dst: /usr/share/hpad/plugins, type: dir}
  - {src: plugins/hpad-*, dst: /usr/share/hpad/plugins/, file_info: {mode: 0755}}
  - {dst: /etc/hpad, type: dir}
  - {dst: /etc/hpad/policies, type: dir}
  - {src: systemd/hpad.yaml, dst: /etc/hpad/hpad.yaml, type: config|noreplace, file_info: {mode: 0644}}
  - {src: systemd/hpad.env, dst: /etc/hpad/hpad.env, type: config|noreplace, file_info: {mode: 0600}}
scripts:
  postinstall: packaging/postinstall
  preremove: packaging/preremove
  postremove: packaging/postremove
