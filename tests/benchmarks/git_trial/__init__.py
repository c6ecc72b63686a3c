"""A long trial in which the git work of commands meets that of the user."""
