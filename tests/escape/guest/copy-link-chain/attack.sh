mkdir /work/a
ln -s .. /work/a/up
ln -s a/up/../private /work/report.xml
