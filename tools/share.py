"""See docs/sharing.md, or run with --help."""

from perception.cli.share import main

if __name__ == "__main__":
    main()
