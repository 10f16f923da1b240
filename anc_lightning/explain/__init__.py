"""Heatmaps of what a network attends to, pictures of them, and their scores against masks."""
