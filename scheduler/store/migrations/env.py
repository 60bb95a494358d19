"""Alembic runs this file, on the connection that `migrate` hands it."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="jobfabric_version")
context.run_migrations()
