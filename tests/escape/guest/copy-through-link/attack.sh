mkdir -p /work/first /work/second/way
ln -s "$here/private" /work/first/way
echo planted >/work/second/way/file
