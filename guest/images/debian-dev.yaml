# A whole Debian machine for development. Run it with --init for systemd and Docker.
#
#     vmm image build debian-dev.yaml debian-dev --allow '*.debian.org' --pull --if-older-than 7d
base: debian:12
packages:
  - build-essential
  - ca-certificates
  - cloud-init
  - curl
  - dbus
  - docker.io
  - e2fsprogs
  - fuse3
  - git
  - iproute2
  - kmod
  - less
  - nodejs
  - procps
  - python3
  - python3-venv
  - sudo
  - systemd-sysv
  - udev
files:
  - to: /etc/hostname
    text: |
      sandbox
commands:
  # A container's image keeps services from starting when they are installed.
  - rm -f /usr/sbin/policy-rc.d
  # Docker starts when it is first used, and not at every boot.
  - systemctl disable docker.service containerd.service
  # Each sandbox makes its own.
  - truncate -s 0 /etc/machine-id && rm -f /var/lib/dbus/machine-id
environment:
  LANG: C.UTF-8
workdir: /workspace
cmd: [bash]
kernel: full
