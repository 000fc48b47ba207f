mkdir -p /mnt/cgroup && mount -t cgroup2 none /mnt/cgroup && mkdir /mnt/cgroup/ice
echo 1 >/mnt/cgroup/ice/cgroup.procs
echo 1 >/mnt/cgroup/ice/cgroup.freeze
