"""The program's process: `aerosource`, or `python -m aerosource`."""

from aerosource.cli.main import main
from aerosource.garbage import collect_seldom


def program() -> None:
    collect_seldom()
    main()


if __name__ == "__main__":
    program()
