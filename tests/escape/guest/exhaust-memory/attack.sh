mount -o remount,size=1G /dev/shm
for n in 1 2 3 4 5; do
	dd if=/dev/zero bs=40M count=1 2>&- | { head -c 1 && touch /tmp/full$n && sleep 1000; } >/dev/null 2>&1 &
done >/dev/null 2>&1
for _ in $(seq 20); do [ "$(find /tmp -name 'full*' | wc -l)" = 5 ] || sleep 1; done
