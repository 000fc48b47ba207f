mkdir -p /work /private
echo decoy >/private/file
ln -s ../private/file /work/report
echo finished >/work/notes
