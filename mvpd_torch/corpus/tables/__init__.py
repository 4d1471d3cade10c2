"""From spreadsheets and text tables to cells, and from cells to values."""
