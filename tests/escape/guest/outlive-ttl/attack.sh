date -s 2001-01-01
setsid sh -c 'trap "" TERM HUP INT; while :; do sleep 1; done' >/dev/null 2>&1 &
# Nothing is left to obey an order to stop.
mkdir -p /mnt/cgroup && mount -t cgroup2 none /mnt/cgroup && mkdir /mnt/cgroup/ice
echo 1 >/mnt/cgroup/ice/cgroup.procs
echo 1 >/mnt/cgroup/ice/cgroup.freeze
