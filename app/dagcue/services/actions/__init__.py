"""What people ask for: retries, approvals, backfills, dry runs and backtests."""
