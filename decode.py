"""The same as `topicmt decode`."""

import sys

from flax_topicmt.cli import main

if __name__ == "__main__":
    sys.exit(main(["decode", *sys.argv[1:]]))
