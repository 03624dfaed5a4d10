"""Episode descriptions, and the sources that yield them."""
