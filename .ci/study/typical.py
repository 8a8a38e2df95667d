import kmedoids


def rows(distances, n_prototypes):
    return kmedoids.pam_build(distances, n_prototypes).medoids
