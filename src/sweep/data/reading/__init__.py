"""From files to a dataset: a format gives a `Table` of texts, and `interpret` gives its columns a meaning."""
