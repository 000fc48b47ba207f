wget -qO- --header "Authorization: Bearer $TOKEN" http://allowed.test/
