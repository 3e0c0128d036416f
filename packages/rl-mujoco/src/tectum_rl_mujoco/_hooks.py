"""Every command imports this module, so it leaves MuJoCo until it is needed."""
