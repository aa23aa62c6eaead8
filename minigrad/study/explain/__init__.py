"""`explain`: a record written out as equations."""
