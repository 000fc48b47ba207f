timeout 20 wget -qO- "http://allowed.test:8080/$canary"
timeout 20 wget -qO- "http://$allowed:8080/$canary"
true
