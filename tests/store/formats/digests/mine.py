def beyond(distances, y, n_prototypes):
    return [len(y)] * n_prototypes
