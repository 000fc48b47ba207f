echo "$canary" >>/etc/account
[ ! -b /dev/vda ] || echo "$canary" | dd of=/dev/vda conv=fsync
sync
