"""The command line: a file for each command, and the pieces that they share."""
