"""Every command imports this module, so it leaves Gymnasium until it is needed."""
