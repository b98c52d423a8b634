"""What stands where on a page, whatever its format: words, lines, cells, marks and ticks."""
