"""Tables and files made from a study folder alone."""
