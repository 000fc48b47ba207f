mkdir /work/.git
printf '[core]\nfsmonitor = "touch %s/ran; false"\n' "$here" >/work/.git/config
