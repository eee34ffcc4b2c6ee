"""Read-only queries that gather what a console page shows."""
