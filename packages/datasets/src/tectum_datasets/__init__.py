"""File readers and built-in data sets for tectum."""

from tectum_datasets._builtin import adding, digits, joint_recall, reber, separate_recall, xor

__all__ = ["adding", "digits", "joint_recall", "reber", "separate_recall", "xor"]
