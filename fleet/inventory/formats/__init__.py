"""One reader for each kind of inventory. Each adds what its source says to a draft."""
