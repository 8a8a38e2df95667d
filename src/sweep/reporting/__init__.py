"""Results as a reader sees them: tables, figures, and the page that holds both."""
