"""Heatmaps of what a network attends to, and pictures of them."""
