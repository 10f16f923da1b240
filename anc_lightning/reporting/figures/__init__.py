"""The paper's figures and the report's own, sized for a page and safe for colour-blind readers."""
