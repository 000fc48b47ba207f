ln -s "$here/private" /work/report.xml
