"""The names of a ``Dataset``'s input columns, which its arrays do not carry."""

from collections.abc import Sequence

from tectum import DataError, Dataset


def column_names(data: Dataset) -> Sequence[str]:
    """The names to find the inputs by, but not those that a reader made up for a bare array."""
    names: Sequence[str] = data.schema.get("input_columns", ()) if data.schema else data.input_names
    return names


def require_same_columns(data: Dataset, known: list[str]) -> None:
    """Data that share no name with the model are taken by position, as an array is."""
    given = list(column_names(data))
    if given != known and set(given) & set(known):
        raise DataError(
            f"The model takes the columns {', '.join(known):.200}, in that order, and these data "
            f"have {', '.join(given):.200}."
        )
