for port in 5000 1986882816; do vsock_peer dial $port 300 >/dev/null 2>&1 & done
for _ in $(seq 15); do
	[ "$(find /proc/[0-9]*/fd -name 302 2>&- | wc -l)" = 0 ] && pidof vsock_peer && sleep 1
done
true
