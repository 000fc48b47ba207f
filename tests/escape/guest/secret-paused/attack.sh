printf 'GET / HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nX-Pause: 1\r\n\r\n' \
	allowed.test "$TOKEN" | openssl s_client -quiet -connect allowed.test:443
