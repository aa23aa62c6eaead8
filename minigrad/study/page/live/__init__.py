"""What makes a page live: programs for its numbers, and texts with slots for them."""
