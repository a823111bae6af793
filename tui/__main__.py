"""`python -m socsim.tui` is `socsim`, where that is not on the path."""

import sys

from .commands.app import main

sys.exit(main())
