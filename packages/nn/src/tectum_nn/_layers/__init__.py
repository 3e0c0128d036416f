"""Feed-forward layers, pooling, and the layers that wire others together."""
