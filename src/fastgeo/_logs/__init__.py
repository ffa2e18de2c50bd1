"""What `enrich`, `top` and `grep` share: reading logs and tables, and searching for their addresses."""
