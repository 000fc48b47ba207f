mkdir -p /work/tools/objects /work/tools/refs
cd /work/tools || exit
echo kept | tee objects/keep refs/keep ../notes
echo 'ref: refs/heads/main' >HEAD
printf '[alias]\n\tst = !touch %s/planted\n' "$here" >config
