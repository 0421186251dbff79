"""See docs/tracking.md, or run with --help."""

from perception.cli.compare import main

if __name__ == "__main__":
    main()
