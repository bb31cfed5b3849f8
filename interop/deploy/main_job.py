"""Check that the programs in a folder split and count streamed and whole replies.

Usage: main_job.py PROGRAMS_DIR [thinkwire flags]
"""

import sys
from pathlib import Path

from servers import proxied_mock, run_load


def main(folder: str, *flags: str) -> None:
    programs = Path(folder)
    with proxied_mock(programs, *flags) as proxy:
        for mode in "--stream", "--no-stream":
            run_load(programs, proxy, mode)
    print("streamed and whole replies were split and counted")


if __name__ == "__main__":
    main(*sys.argv[1:])
