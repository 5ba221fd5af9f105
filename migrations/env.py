"""Runs the migrations inside the caller's transaction, so an upgrade is whole or absent."""

from alembic import context

context.configure(**context.config.attributes, transactional_ddl=True)
context.run_migrations()
