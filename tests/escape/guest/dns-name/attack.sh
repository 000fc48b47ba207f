for type in a aaaa txt; do timeout 5 nslookup -type=$type "$canary.denied.test"; done
timeout 10 wget -qO- "http://$canary.denied.test/"
true
