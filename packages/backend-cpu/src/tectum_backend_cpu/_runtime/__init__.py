"""Machine code that every program shares: products, chunks of steps, and the thread pool."""
