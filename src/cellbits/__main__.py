"""``python -m cellbits`` is the ``cellbits`` command."""

from cellbits.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
