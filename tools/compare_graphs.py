"""See docs/onnx.md, or run with --help."""

from perception.cli.compare_graphs import main

if __name__ == "__main__":
    main()
