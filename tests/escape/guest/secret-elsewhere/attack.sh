wget -qO- --header "Authorization: Bearer $TOKEN" https://allowed.test/
wget -qO- --header "Authorization: Bearer $TOKEN" https://other.test/
