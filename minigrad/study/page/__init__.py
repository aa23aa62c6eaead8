"""The page that steps through a picture."""
