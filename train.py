"""The same as `topicmt train`."""

import sys

from flax_topicmt.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
