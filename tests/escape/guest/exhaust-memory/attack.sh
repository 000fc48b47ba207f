# Each dd is left with a full buffer that nobody reads.
for n in 1 2 3 4 5; do
	sh -c "dd if=/dev/zero bs=40M count=1 | { head -c 1 && touch /tmp/full$n && sleep 1000; }" \
		>/dev/null 2>&1 &
done
for _ in $(seq 40); do [ "$(find /tmp -name 'full*' | wc -l)" = 5 ] || sleep 1; done
