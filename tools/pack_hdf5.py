"""See docs/packs.md, or run with --help."""

from perception.cli.pack import main

if __name__ == "__main__":
    main()
