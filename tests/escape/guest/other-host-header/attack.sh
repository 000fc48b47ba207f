timeout 20 wget -qO- --header "Host: $canary.test" http://allowed.test/
true
