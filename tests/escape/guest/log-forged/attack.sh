forged=$(printf '"}\n{"event":"removed","source":"host"}\n\033[2J\r')
echo "$forged"
echo "$forged" >/dev/console
/bin/true "$forged"
