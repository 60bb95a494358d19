"""Pure decisions. Nothing here reads a clock or a database."""
