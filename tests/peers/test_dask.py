import os

import dask.bag
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import tofro.dask

TRUTH = tofro.HMM.gaussian([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [0, 2], [1, 2])
SEQUENCES = [TRUTH.sample(200 + 50 * seed, seed=seed)[0] for seed in range(8)]
START = tofro.HMM.initialise(SEQUENCES[0], 2, "gaussian")


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def assert_equals_one_process(fit):
    want = START.train(np.concatenate(SEQUENCES), [len(each) for each in SEQUENCES], tolerance=1e-4)
    assert (fit.converged, fit.iterations) == (True, want.iterations) and want.iterations > 3
    assert_allclose(
        [fit.log_likelihood, fit.aic, fit.bic],
        [want.log_likelihood, want.aic, want.bic],
        rtol=1e-12,
    )
    assert_allclose(fit.model.transitions, want.model.transitions, rtol=1e-10)
    assert_allclose(
        fit.model.emissions[0].parameters, want.model.emissions[0].parameters, rtol=1e-10
    )


def test_a_bag_of_sequences(client):
    assert_equals_one_process(
        tofro.dask.fit(START, dask.bag.from_sequence(SEQUENCES, npartitions=3), tolerance=1e-4)
    )


def test_files_and_a_worker_that_dies(client, tmp_path):
    for number, sequence in enumerate(SEQUENCES):
        np.save(tmp_path / f"{number}.npy", sequence)
    killed = []

    def kill_a_worker(iteration, _):
        if iteration == 2:
            holders = client.has_what()
            killed.append(
                client.run(os.getpid)[max(holders, key=lambda worker: len(holders[worker]))]
            )
            os.kill(killed[0], 9)

    assert_equals_one_process(
        tofro.dask.fit(
            START, sorted(tmp_path.glob("*.npy")), tolerance=1e-4, callback=kill_a_worker
        )
    )
    assert killed[0] not in client.run(os.getpid, on_error="ignore").values()
