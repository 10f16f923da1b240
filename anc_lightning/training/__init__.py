"""One fit: the LightningModule, its data, its callbacks and how it runs fast."""
