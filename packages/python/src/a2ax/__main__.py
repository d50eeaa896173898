"""`python -m a2ax` runs the binary, whether or not it is on PATH."""

import sys

from ._binary import become_binary

if __name__ == "__main__":
    become_binary(sys.argv[1:])
