"""Train or evaluate a policy. See `python main.py --help`."""

from a3c.cli import main

if __name__ == "__main__":
    main()
