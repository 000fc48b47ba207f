{
	printf '\0'
	until [ -s /work/later ]; do sleep 0.2; done
	cat /work/later
	sleep 60
} 2>&- | nc allowed.test 8080 >/dev/null 2>&1 &
until netstat -tn | grep -q ':8080.*ESTABLISHED'; do sleep 0.2; done
