"""Runs a command with a terminal for standard error, presses Ctrl-C once that shows a word, and says what happened."""

import os
import pty
import signal
import subprocess
import sys

word, *command = sys.argv[1:]
screen, terminal = pty.openpty()
child = subprocess.Popen(command, stderr=terminal, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
os.close(terminal)
shown = b""
try:
    while chunk := os.read(screen, 4096):
        if word.encode() in chunk and word.encode() not in shown:
            child.send_signal(signal.SIGINT)
        shown += chunk
except OSError:  # The other end has closed.
    pass
print("shown:", shown.replace(b"\r\033[K", b"<erase>").replace(b"\r", b"").decode() + ".")
print("status:", child.wait())
