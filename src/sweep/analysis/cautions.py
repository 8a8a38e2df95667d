"""The kinds of notes and warnings that a report repeats among its findings. To all else they are plain text."""


class Caution(str):
    """Limits what a table shows, though its cells are done."""


class Unpaired(Caution):
    """Noise settings are left out, as they have nothing to be compared with."""


class Powerless(Caution):
    """The test could find no gap, however large."""
