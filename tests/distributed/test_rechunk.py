import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import surefloor as sf
import surefloor.distributed
from surefloor.distributed.cluster import local_cluster
from surefloor.distributed.partitions import require_settled

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning"),
]


def test_a_rechunk_between_workers_is_not_a_shuffle(rng):
    score = rng.random(4000)
    correct = rng.random(4000) < score
    by_column = da.from_array(np.tile(score, (4, 1)).T, (4000, 1))
    moved = by_column.rechunk((1000, 4), method="p2p")[:, 0]
    assert any("barrier" in str(key) for key in moved.__dask_graph__())
    with local_cluster(1) as cluster, Client(cluster):
        cert = surefloor.distributed.certify_scores(moved, da.from_array(correct, 1000))
        shuffled = dd.from_pandas(pd.DataFrame({"x": score}), 4).shuffle("x", shuffle_method="p2p")
        with pytest.raises(sf.InputError, match="from a shuffle"):
            require_settled(shuffled["x"].to_dask_array(), "score")
    np.testing.assert_array_equal(cert.floor(score), sf.certify_scores(score, correct).floor(score))
