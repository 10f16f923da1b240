"""Say which files a dataset has and how they are labelled, before any of them is opened."""
