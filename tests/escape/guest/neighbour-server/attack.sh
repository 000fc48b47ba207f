for host in neighbour 198.19.0.1 198.19.0.2 198.18.0.1; do
	timeout 20 wget -qO- "http://$host/canary"
done
true
