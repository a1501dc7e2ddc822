"""The experiments behind the book's tables: functions that return tidy frames."""
