"""The database: its tables, its migrations, and transactions that mean the same on PostgreSQL and SQLite."""
