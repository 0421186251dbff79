"""What each command does once its flags are parsed. These modules are slow to import, so `--help` never does."""
