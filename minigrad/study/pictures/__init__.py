"""How `draw` works: record → fold → scene → DOT → file or player."""
