"""An SMT-LIB solver with one fault: `fake_solver.py FAULT PIDFILE [FILE]`."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

fault, pids = sys.argv[1:3]
for line in Path(sys.argv[3]).read_text().splitlines() if sys.argv[3:] else sys.stdin:
    if line.startswith("(get-value"):
        print(
            f"({' '.join(f'({name} false)' for name in re.findall(r'[zcm][0-9_]+', line))})",
            flush=True,
        )
    if not line.startswith("(check-sat"):
        continue
    if fault == "crash":
        os.abort()
    if fault == "hang":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        with Path(pids).open("a") as file:
            print(os.getpid(), child.pid, file=file)
        time.sleep(600)
    if fault == "hog":
        held = b"x" * 2**28
        time.sleep(600)
    replies = {"error": '(error "no")\nunsat', "garbage": "yes", "unknown": "unknown"}
    print(replies.get(fault, "sat"), flush=True)
