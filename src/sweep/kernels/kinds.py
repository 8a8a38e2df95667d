"""The distances that the kernels know. Each gathers a term from every column, in the columns' order."""

# The first four sum squares. Only `EUCLIDEAN` and half its square rescale those that under- or overflow.
EUCLIDEAN, HALF_SQUARE, ROOT_OF_SQUARES, SQUARES, MANHATTAN, CHEBYSHEV, CANBERRA, HAMMING = range(8)
