"""Building what is installed on boxes, and getting it to them."""
