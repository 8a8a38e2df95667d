"""What each figure shows, and how Matplotlib draws it."""
