"""What every model call goes through: retries, concurrency, prices and caps."""
