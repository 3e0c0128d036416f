"""A script for each folder of packages/, which test_installation.py runs with that one alone."""

collect_ignore_glob = ["*.py"]
