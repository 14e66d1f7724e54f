"""Models and paths in files. docs/file-format.md specifies the format, which binds every release.

A result becomes a *document*: numbers, text, lists and arrays by their keys. `containers` puts one
in a file and takes it out again, and `fields` checks each value as it is read. Read that first.
"""
