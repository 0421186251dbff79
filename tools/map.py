"""See docs/maps.md, or run with --help."""

from perception.cli.map import main

if __name__ == "__main__":
    main()
