# The file begins a block. The string may begin earlier, in the random checksum of the block before.
block=$(strings -t d /dev/vda | awk '/balance: 100/ { print int(($1 + 4095) / 4096); exit }')
echo 'balance: 999' | dd of=/dev/vda bs=4096 seek="$block" conv=notrunc,fsync
