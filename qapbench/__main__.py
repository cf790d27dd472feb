"""`python -m qapbench`."""

from qapbench.cli import main

if __name__ == "__main__":
    main()
