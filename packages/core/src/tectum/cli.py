"""What tectum's own commands share with those that plugins add through ``tectum_commands``."""

from tectum._cli.data import DataOptions, Split, read_split, with_data_options
from tectum._cli.outputs import check_output, figure_for
from tectum._cli.report import AsJson, print_facts, print_json, print_table
from tectum._cli.workers import Jobs, Scheduler, using_workers

__all__ = [
    "AsJson", "DataOptions", "Jobs", "Scheduler", "Split", "check_output", "figure_for",
    "print_facts", "print_json", "print_table", "read_split", "using_workers", "with_data_options",
]  # fmt: skip
