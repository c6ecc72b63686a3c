"""Front ends for a terminal or a pipe. They turn events into text, and know nothing of the API."""
