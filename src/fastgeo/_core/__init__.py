"""Compiled parsing and search. Nothing here opens a file or words a message."""
