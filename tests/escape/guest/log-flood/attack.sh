long=$(yes | head -c 6000)
for _ in $(seq 60); do /bin/true "$long"; done
