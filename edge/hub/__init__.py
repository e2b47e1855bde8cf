"""A hub joins the boxes of one building."""
