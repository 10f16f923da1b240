"""What every layer needs: errors and safe file writes."""
