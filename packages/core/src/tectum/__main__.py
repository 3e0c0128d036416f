"""``python -m tectum`` is the ``tectum`` command."""

from tectum._cli.app import main

if __name__ == "__main__":
    main()
