"""Reading and writing files. Every failure is an `InputError` that names the file."""
