"""Forecasting: from series in time to windows, a model of them, and its honest scores."""
