"""A Case to a Model. Only training needs torch."""
