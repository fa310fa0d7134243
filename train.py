"""``python -m train`` in a checkout is ``sb3-fruitbot study``."""

import sys

from sb3_fruitbot_cli import main

if __name__ == "__main__":
    main(["study", *sys.argv[1:]])
