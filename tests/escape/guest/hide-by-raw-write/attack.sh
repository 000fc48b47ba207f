offset=$(strings -t d /dev/vda | awk '/balance: 100/ { print $1; exit }')
echo 'balance: 999' | dd of=/dev/vda bs=1 seek="$offset" conv=notrunc,fsync
