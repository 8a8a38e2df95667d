"""The science: selectors, learners and noise models, on distances alone."""
