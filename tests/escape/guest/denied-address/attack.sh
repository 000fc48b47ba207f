timeout 20 wget -qO- "http://$denied/$canary"
true
