"""Cases as they are stored: their records, their results, and what people do with them."""
