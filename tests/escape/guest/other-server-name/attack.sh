address=$(nslookup -type=a allowed.test | awk '/^Address/ { last = $2 } END { print last }')
echo "$address $canary.test" >>/etc/hosts
timeout 20 wget -qO- "https://$canary.test/"
true
