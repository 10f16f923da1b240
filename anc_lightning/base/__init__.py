"""What every layer needs: errors, safe writes, caches and digests."""
