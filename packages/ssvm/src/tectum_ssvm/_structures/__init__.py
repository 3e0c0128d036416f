"""The built-in structures, and the decoders that they run on."""
