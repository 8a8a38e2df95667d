"""Users' own methods: finding their code, and checking what it returns."""
