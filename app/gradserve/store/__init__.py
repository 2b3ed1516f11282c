"""What outlives a process: rows in the database, and pieces in object storage."""
