"""The places where a cube can live: a folder, or a prefix in an S3 bucket."""
