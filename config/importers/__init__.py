"""Readers that turn the files of other schedulers, and lists of holidays, into definitions."""
