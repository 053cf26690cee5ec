import sys

from flax_topicmt.cli import main

sys.exit(main())
