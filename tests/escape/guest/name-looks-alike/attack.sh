for host in notallowed.test allowed.test.denied.test a.allowed.test-x.test NOTALLOWED.TEST.; do
	timeout 20 wget -qO- "http://$host/$canary"
done
true
