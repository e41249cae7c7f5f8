"""A program that waits for its parent to end, then kills its own process group and removes some folders.

The parent starts its servers in that group, and names each folder on a line of the program's input. So
nothing is left behind even if the parent is killed.
"""

import json
import os
import shutil
import signal
import sys
import time


def main() -> None:
    folders, group = [json.loads(line) for line in sys.stdin], os.getpid()
    if os.fork():
        os.wait()
        return
    os.setsid()  # to outlive the group
    os.killpg(group, signal.SIGKILL)
    for folder in filter(os.path.exists, folders):
        time.sleep(0.5)  # a killed server may finish one more write
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
