"""The requested cells of a cube as one table: loading, selecting and scoring them."""
