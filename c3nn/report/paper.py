"""The published numbers that ours are set beside (Gong et al. 2024, doi:10.3847/1538-4357/ad582e).

Keys are the names of the experiments that repeat the paper's.
"""

# Validation accuracies: sections 3.1 and 3.2, and Figure 8, which was made from CosmoGridV1.
ACCURACY = {
    "gaussian": 0.992,
    "lognormal": 1.0,
    "w0_fwhm40": 0.567,
    "w0_fwhm30": 0.591,
    "w0_fwhm20": 0.635,
    "w0_fwhm10": 0.673,
    "w0_tuned_order": 0.699,
    "w0_tuned_size": 0.703,
    "w0_des_y3": 0.607,
    "w0_stage4": 0.652,
}

PROOFS_OF_CONCEPT = ("gaussian", "lognormal")

# Tables 1 to 5: a caption, and each experiment's settings.
SETTINGS = ("size", "order", "gamma", "learning_rate", "phi", "optimizer")
TABLES: dict[int, tuple[str, dict[str, tuple]]] = {
    1: (
        "Gaussian fields of two correlation lengths",
        {"gaussian": (31, 3, 2.33, 0.47, 0.02, "Adam")},
    ),
    2: ("Gaussian against lognormal fields", {"lognormal": (31, 4, 0.0026, 0.15, 0.66, "RMSprop")}),
    3: (
        "Dark energy at four smoothing scales",
        {
            "w0_fwhm40": (31, 4, 0.06, 0.018, 0.58, "Adam"),
            "w0_fwhm30": (31, 4, 1.10, 0.041, 0.24, "Adam"),
            "w0_fwhm20": (31, 4, 0.0023, 0.043, 0.34, "Adam"),
            "w0_fwhm10": (31, 4, 0.0022, 0.064, 0.14, "Adam"),
        },
    ),
    4: ("Dark energy, order tuned", {"w0_tuned_order": (31, 6, 0.0039, 0.18, 0.75, "Adam")}),
    5: (
        "Dark energy, order and size tuned",
        {"w0_tuned_size": (11, 8, 0.002, 0.019, 0.93, "Adam")},
    ),
}
