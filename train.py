"""``python -m train`` in a checkout is ``sb3-fruitbot train``."""

import sys

from sb3_fruitbot_cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
