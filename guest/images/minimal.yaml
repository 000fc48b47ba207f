# BusyBox, and a place to work. No step needs the network.
#
#     vmm image build minimal.yaml minimal
base: busybox:1.37
files:
  - to: /etc/inittab
    text: |
      ttyS0::respawn:-/bin/sh
      ::shutdown:/bin/umount -a -r
environment:
  LANG: C.UTF-8
workdir: /workspace
cmd: [sh]
