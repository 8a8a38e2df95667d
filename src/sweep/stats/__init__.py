"""Tests, intervals and ranks: arrays in, arrays out."""
