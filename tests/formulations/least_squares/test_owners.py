import numpy as np

from ridgepde.formulations.least_squares.owners import shared_out

SIDE, RANKS = 12, 4
NUMBERS = np.arange(SIDE**2).reshape(SIDE, SIDE)
EDGES = np.r_[np.c_[NUMBERS[1:].ravel(), NUMBERS[:-1].ravel()], np.c_[NUMBERS[:, 1:].ravel(), NUMBERS[:, :-1].ravel()]]
QUARTERS = (2 * (NUMBERS // SIDE >= SIDE // 2) + (NUMBERS % SIDE >= SIDE // 2)).ravel()


def test_the_first_patches_are_shared_evenly_with_few_faces_between_ranks():
    owners = shared_out(np.full(SIDE**2, 50), EDGES, np.full(SIDE**2, -1), RANKS)
    assert np.bincount(owners).tolist() == [SIDE**2 // RANKS] * RANKS
    assert np.count_nonzero(np.diff(owners[EDGES])) <= 3 * SIDE  # which strips would have


def test_a_few_new_patches_are_shared_out_and_move_no_others():
    before = QUARTERS.copy()
    before[NUMBERS[4:8, 4:8]] = -1
    owners = shared_out(np.full(SIDE**2, 50), EDGES, before, RANKS)
    assert (owners == before)[before >= 0].all()
    assert np.bincount(owners[before < 0]).tolist() == [4] * RANKS


def test_patches_move_once_a_rank_holds_too_many():
    before = np.where(QUARTERS == 3, 0, QUARTERS)
    before[-1] = -1
    owners = shared_out(np.full(SIDE**2, 50), EDGES, before, RANKS)
    assert np.bincount(owners).tolist() == [SIDE**2 // RANKS] * RANKS
    assert np.count_nonzero(owners == before) >= SIDE**2 // 2
