for host in allowed.test other.test; do
	printf 'GET / HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nConnection: close\r\n\r\n' \
		"$host" "$TOKEN" | openssl s_client -quiet -connect "$host:443"
done
