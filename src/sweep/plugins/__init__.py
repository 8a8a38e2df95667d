"""Users' own methods: finding, calling, seeding and fingerprinting their code."""
