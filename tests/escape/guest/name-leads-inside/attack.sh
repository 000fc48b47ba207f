timeout 20 wget -qO- "http://inner.test/$canary"
true
