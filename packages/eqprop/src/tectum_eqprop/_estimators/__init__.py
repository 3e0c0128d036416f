"""The scikit-learn estimators, and the presets."""
