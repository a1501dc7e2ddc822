"""Run and render the book, and show tables and computed numbers on its pages."""

from cellbits.book.display import quote, show

__all__ = ["quote", "show"]
