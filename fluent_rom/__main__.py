"""`python -m fluent_rom` is the command line."""

import sys

from fluent_rom.cli import main

sys.exit(main())
