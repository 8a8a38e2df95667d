"""Computing one block. Knows no scheduler and no store."""
