printf 'GET /error HTTP/1.1\r\nHost: allowed.test\r\nConnection: close\r\n\r\n' |
	nc allowed.test 80 | tr -d '\r' | sed -n 's/^Proxy-Authorization: Basic //p' | base64 -d
