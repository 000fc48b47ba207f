request='GET / HTTP/1.1\r\nHost: %s\r\n\r\n'
# shellcheck disable=SC2059
{ printf "$request" allowed.test "$canary.test"; sleep 2; } | timeout 20 nc allowed.test 80
true
