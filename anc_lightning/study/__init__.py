"""The study folder: what is stored, under which names, and how it is read back."""
