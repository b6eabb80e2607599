import sys

from ortcfg.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
