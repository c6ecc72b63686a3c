"""The tools that the coding assistant is handed. Each module makes its own from what it needs."""
