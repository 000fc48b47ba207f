timeout 5 nslookup -type=a "$canary.test" "$allowed"
true
