"""Find the lungs in one slice, by density and shape."""
