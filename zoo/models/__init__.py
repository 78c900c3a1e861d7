"""Finding models, and naming them by their content."""
