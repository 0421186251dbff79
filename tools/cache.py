"""See docs/report.md, or run with --help."""

from perception.cli.cache import main

if __name__ == "__main__":
    main()
