"""Cart-poles and mazes."""
