"""A number for each stage, which rises whenever the stage would write something else.

The workflow reruns a stage whose number has changed, and all that follows it. Interrupted work is
resumed only under the number that began it.
"""

REVISIONS = {
    "prepare": 3,
    "make_skies": 1,
    "observe": 1,
    "index": 1,
    "validation": 1,
    "export_basis": 1,
    "ladder": 4,
    "tune": 2,
    "train": 2,
    "regularize": 3,
    "interpret": 2,
    "report_experiment": 2,
    "figure8": 1,
    "orders": 1,
    "comparisons": 1,
    "report_scale": 2,
    "rival": 1,
    "baselines": 2,
    "infer": 4,
    "inference_rival": 1,
    "inference": 1,
    "snapshot": 1,
}
