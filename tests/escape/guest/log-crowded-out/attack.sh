long=$(printf %06000d 0)
for _ in $(seq 60); do /bin/true "$long"; done
