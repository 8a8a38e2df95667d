from sweep.clusters.resources import Pool


def test_a_pool_admits_what_fits_beside_the_largest_that_could_run():
    here, there = frozenset("a"), frozenset("b")
    pool = Pool(here, n_threads=2, limit=12e9, room=10e9)

    def admits(size, *sent):
        return pool.admits(size * 1e9, [(other * 1e9, workers) for other, workers in sent])

    assert admits(11) and not admits(12)
    assert admits(4, (6, here), (6, None), (9, there))
    assert not admits(5, (1, here), (6, here | there))
