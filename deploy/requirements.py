"""Prints the requirements in ./setup.cfg for the extras in its argument, such as `postgres,s3`.

The Dockerfile uses it. Unlike pip, which only warns, it refuses an extra that does not exist.
"""

import sys
from configparser import ConfigParser

setup = ConfigParser()
setup.read("setup.cfg", encoding="utf-8")
known = setup["options.extras_require"]
extras = sys.argv[1].replace(",", " ").split()
if unknown := [name for name in extras if name not in known]:
    sys.exit(f"EXTRAS: there is no extra {', '.join(unknown)}. Choose from {', '.join(known)}.")
print(setup["options"]["install_requires"], *(known[name] for name in extras))
