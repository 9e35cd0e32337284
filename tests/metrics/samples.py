import numpy as np

from riskset.support.arrays import Sample


def sorted_sample(time, event, **columns):
    order = np.lexsort((time, columns.get("strata", np.zeros(len(time)))))
    kinds = {"strata": np.int32, "cluster": np.int32}
    return Sample(
        x=np.empty((len(time), 0)),
        time=np.asarray(time, float)[order],
        event=np.asarray(event, bool)[order],
        positions=order,
        **{name: np.asarray(v, kinds.get(name, float))[order] for name, v in columns.items()},
    )
