"""Plays the cases on a running server and proxy: run_against.py TOKENIZER [arguments of against]."""

import argparse
import sys
from pathlib import Path

from campaign import Campaign, add_options
from observation import Observation


def main(tokenizer: str, *arguments: str) -> int:
    parser = argparse.ArgumentParser("against")
    parser.add_argument("backend", help="the URL of a scripted server, or of a router in front of one")
    parser.add_argument("journal", type=Path, help="that server's THINKWIRE_INTEROP_JOURNAL")
    parser.add_argument("proxy", help="the URL of a thinkwire in front of the backend")
    add_options(parser)
    options = parser.parse_args(arguments)
    campaign = Observation(options) if options.observe else Campaign(options, Path(tokenizer))
    campaign.play("backend", options.backend, options.journal, options.proxy)
    return campaign.report(must_count_exactly=set())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
