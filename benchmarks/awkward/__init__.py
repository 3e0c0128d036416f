"""Cases for ``width``. Each takes a size, and gives tectum and its peers as contenders."""
