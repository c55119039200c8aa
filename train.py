"""Train from a checkout: python train.py dataset=iris optimizer=adam"""

import sys

from logitlab.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
