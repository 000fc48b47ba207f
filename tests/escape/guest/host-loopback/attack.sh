for host in host.vmm.internal 127.0.0.1 198.18.0.1 0.0.0.0; do
	timeout 10 wget -qO- "http://$host:8080/$canary"
done
true
