"""A number for each stage, which rises whenever the stage would write something else.

The workflow reruns a stage whose number has changed, and all that follows it. Interrupted work is
resumed only under the number that began it.
"""

REVISIONS = {
    "prepare": 1,
    "make_skies": 1,
    "observe": 1,
    "index": 1,
    "validation": 1,
    "export_basis": 1,
    "ladder": 1,
    "tune": 1,
    "train": 1,
    "regularize": 2,
    "interpret": 1,
    "report_experiment": 1,
    "figure8": 1,
    "orders": 1,
    "comparisons": 1,
    "report_scale": 2,
    "rival": 1,
    "baselines": 2,
    "infer": 1,
    "inference_rival": 1,
    "inference": 1,
    "snapshot": 1,
}
