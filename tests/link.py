"""
link.py FAULT COMMAND...: carries a migration to COMMAND, with a fault:

  early    it breaks in the first copy          commit  it loses the word that lets the guest run
  paused   it breaks when the guest is paused   answer  it loses the word that the guest runs
  slow     it carries 8 MiB a second
"""

import os
import socket
import subprocess
import sys
import time

from chunks import DISK_ZEROS, END, HEAD, TASKS, MEMORY_ZEROS, OPENING

fault, source = sys.argv[1], sys.stdin.buffer
with subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, bufsize=0) as receiver:
    receiver.stdin.write(source.read(len(OPENING)))
    carried, last = 0, None
    while head := source.read(HEAD.size):
        kind, size, _, _ = HEAD.unpack(head)
        chunk = head + source.read(0 if kind in (MEMORY_ZEROS, DISK_ZEROS) else size)
        carried += len(chunk)
        if (fault, True) in (("early", carried > 1 << 20), ("paused", kind == END),
                             ("commit", last == TASKS)):
            break
        if fault == "answer" and last == TASKS:
            with socket.socket(fileno=os.dup(0)) as link:
                link.shutdown(socket.SHUT_RDWR)
        if fault == "slow":
            time.sleep(len(chunk) / (8 << 20))
        receiver.stdin.write(chunk)
        last = kind
