# Nobody reads a sandbox's console. Each short line of it is a whole record of the log.
yes | head -n 1500 >/dev/console
