"""See docs/checking-data.md, or run with --help."""

from perception.cli.check_data import main

if __name__ == "__main__":
    main()
