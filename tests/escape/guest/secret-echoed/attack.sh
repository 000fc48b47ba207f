wget -qO- --header "Authorization: Bearer $TOKEN" https://allowed.test/
