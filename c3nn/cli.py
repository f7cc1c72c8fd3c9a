"""The `c3nn` command. Each command imports what it needs, so that `--help` answers at once."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Annotated, Any

import typer

from c3nn.errors import InputError

app = typer.Typer(
    help="Find which N-point correlations tell cosmological maps apart, or measure parameters.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

MAPS = "a .npy, .npz, HDF5 or FITS file, a folder, a quoted glob or a map store"
GROUPS = (
    "Which maps share a simulation: a file with a label for each map, or N for consecutive runs "
    "of N."
)
FEW_PIXELS = 2**19  # in a map or two, which take less time than loading numba
EACH = "Give it once for all classes, or once for each."
Key = Annotated[
    str | None, typer.Option(help="The array, dataset or extension, where a file has several.")
]
Mask = Annotated[Path | None, typer.Option(help="A map that is 0 on the pixels to leave out.")]
MaskKey = Annotated[str | None, typer.Option(help="As --key, for the mask's file.")]
PixelArcmin = Annotated[
    float | None, typer.Option(help="The pixels' size, in place of what headers say.")
]
Channels = Annotated[
    int | None, typer.Option(help="How many consecutive planes or files make one map.")
]
Ordering = Annotated[
    str | None, typer.Option(help="ring or nested, for HEALPix skies without a header.")
]
Dimensions = Annotated[
    int | None,
    typer.Option(help="3 for boxes and 2 for flat maps, where the shape could be either."),
]
BoxSize = Annotated[float | None, typer.Option(help="The boxes' longest side, in Mpc/h.")]
Out = Annotated[Path, typer.Option(help="The folder for the results.")]
Size = Annotated[int, typer.Option(help="The widest filter's side in pixels, odd.")]
Order = Annotated[int, typer.Option(help="The highest order.")]
MinScale = Annotated[
    float | None,
    typer.Option(help="Remove all shorter waves: arcminutes, Mpc/h, or else pixels."),
]
Seed = Annotated[int, typer.Option(help="Seeds the folds, the split and the training.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace earlier results. Your own files stay.")
]


@app.command()
def fit(
    classes: Annotated[list[str], typer.Argument(help=f"Two or more, each {MAPS}.")],
    out: Out,
    size: Size = 31,
    order: Order = 4,
    filters: Annotated[
        int, typer.Option(help="Add the paper's analysis, with this many filters.")
    ] = 0,
    min_scale: MinScale = None,
    padding: Annotated[str, typer.Option(help="zero, valid or periodic.")] = "zero",
    trials: Annotated[
        int,
        typer.Option(help="Add the paper's analysis, and tune its recipe in this many trials."),
    ] = 0,
    epochs: Annotated[int, typer.Option(help="The most passes over the training maps.")] = 100,
    batch_size: Annotated[int, typer.Option(help="Maps in each step of the paper's recipe.")] = 256,
    seed: Seed = 0,
    name: Annotated[
        list[str] | None, typer.Option(help="A class's name in the report. Give it once for each.")
    ] = None,
    groups: Annotated[list[str] | None, typer.Option(help=f"{GROUPS} {EACH}")] = None,
    key: Annotated[
        list[str] | None,
        typer.Option(help=f"The array, dataset or extension, where a file has several. {EACH}"),
    ] = None,
    mask: Mask = None,
    mask_key: MaskKey = None,
    pixel_arcmin: PixelArcmin = None,
    channels: Channels = None,
    ordering: Ordering = None,
    dimensions: Dimensions = None,
    box_size: BoxSize = None,
    overwrite: Overwrite = False,
) -> None:
    """Find which orders tell classes of maps apart."""
    if len(classes) < 2:
        raise InputError("give two classes of maps or more; for parameters, use `c3nn infer`")
    from c3nn.learn.settings import settings_from_options
    from c3nn.maps.readers import read_maps
    from c3nn.out_folder import check_out

    settings = settings_from_options(
        filters=filters,
        size=size,
        order=order,
        padding=padding,
        trials=trials,
        epochs=epochs,
        batch_size=batch_size,
        seed=seed,
        min_scale=min_scale,
    )
    check_out(out, classes, overwrite)
    given = {"name": name, "key": key, "groups": groups}
    own = {option: _for_each(len(classes), values, option) for option, values in given.items()}
    first, second, *further = (
        read_maps(
            path,
            pixel_arcmin=pixel_arcmin,
            mask=mask,
            mask_key=mask_key,
            channels=channels,
            ordering=ordering,
            dimensions=dimensions,
            box_size=box_size,
            **{option: values[label] for option, values in own.items()},
        )
        for label, path in enumerate(classes)
    )

    with _loading():
        from c3nn import analysis

    analysis.analyse(first, second, out, settings, further=further, overwrite=overwrite)
    _announce(out)


@app.command()
def infer(
    maps: Annotated[str, typer.Argument(help=f"The simulated maps: {MAPS}.")],
    parameters: Annotated[
        Path, typer.Option(help="A table: a header of names, then a row for each map or group.")
    ],
    out: Out,
    columns: Annotated[
        str | None, typer.Option(help="The parameters to infer, with commas, if not all.")
    ] = None,
    groups: Annotated[str | None, typer.Option(help=GROUPS)] = None,
    size: Size = 31,
    order: Order = 4,
    min_scale: MinScale = None,
    seed: Seed = 0,
    key: Key = None,
    mask: Mask = None,
    mask_key: MaskKey = None,
    pixel_arcmin: PixelArcmin = None,
    channels: Channels = None,
    ordering: Ordering = None,
    dimensions: Dimensions = None,
    box_size: BoxSize = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn the posterior of the maps' parameters, and how much each order tightens it."""
    from c3nn.learn.settings import settings_from_options
    from c3nn.maps.readers import read_maps
    from c3nn.maps.readers.parameter_tables import read_parameters
    from c3nn.out_folder import check_out

    settings = settings_from_options(size=size, order=order, seed=seed, min_scale=min_scale)
    check_out(out, [maps], overwrite)
    mapset = read_maps(
        maps,
        key=key,
        groups=groups,
        pixel_arcmin=pixel_arcmin,
        mask=mask,
        mask_key=mask_key,
        channels=channels,
        ordering=ordering,
        dimensions=dimensions,
        box_size=box_size,
    )
    table = read_parameters(
        parameters, mapset, [*map(str.strip, columns.split(","))] if columns else None
    )

    with _loading():
        from c3nn import analysis

    analysis.infer(mapset, table, out, settings, grouped=bool(groups), overwrite=overwrite)
    _announce(out)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A folder of results, or of a saved model.")],
    maps: Annotated[str, typer.Argument(help=f"The new maps: {MAPS}.")],
    key: Key = None,
    mask: Mask = None,
    mask_key: MaskKey = None,
    pixel_arcmin: PixelArcmin = None,
    channels: Channels = None,
    ordering: Ordering = None,
    dimensions: Dimensions = None,
    box_size: BoxSize = None,
    extrapolate: Annotated[
        bool, typer.Option("--extrapolate", help="Answer for maps unlike the training maps too.")
    ] = False,
    combine: Annotated[
        bool, typer.Option("--combine", help="One posterior from all maps, as a survey's patches.")
    ] = False,
    samples: Annotated[
        Path | None, typer.Option(help="Write draws from the posterior here, for GetDist.")
    ] = None,
) -> None:
    """Print CSV with a row a map: its class or its parameters, and how typical it is."""
    with _loading():
        from c3nn.core import devices
        from c3nn.learn.csv_files import print_table
        from c3nn.learn.posterior.getdist_files import write_chains
        from c3nn.learn.predictor import Predictor
        from c3nn.maps.readers import read_maps
        from c3nn.maps.tiles import Tiles, tiled

    predictor = Predictor.load(model)
    if (combine or samples) and not predictor.posterior:
        raise InputError(f"{model}: tells classes apart; --combine and --samples need `c3nn infer`")
    mapset = read_maps(
        maps,
        key=key,
        pixel_arcmin=pixel_arcmin,
        mask=mask,
        mask_key=mask_key,
        channels=channels,
        ordering=ordering,
        dimensions=dimensions or predictor.window.dimensions,
        box_size=box_size,
    )
    devices.COMPILED = len(mapset.groups) > 2 or prod(mapset.maps.shape) > FEW_PIXELS
    pieces = tiled(mapset.maps, predictor.window, mapset.label)
    answers = predictor.answer(pieces, mapset.label, mapset.pixel_size)
    if posterior := predictor.posterior:
        answers = answers.inferred(posterior, combine)
        table = answers.parameter_table(posterior.names, extrapolate)
        if samples:
            write_chains(samples, answers.trusted_draws(extrapolate), len(table), posterior)
    else:
        table = answers.class_table(predictor.classes, extrapolate)
    print_table(table, sys.stdout)
    if isinstance(pieces, Tiles) and pieces.left_out:
        print(f"c3nn: {pieces.left_out} tiles have holes, and were left out.", file=sys.stderr)
    if answers.unlike.any():
        advice = "Do not trust" if extrapolate else "Pass --extrapolate to see"
        print(f"c3nn: {answers.complaint()}. {advice} their answers.", file=sys.stderr)


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Lay out the Snakemake workflow and its config in a folder."""
    from c3nn import project

    project.init(folder)
    print(f"Now run, in {folder}: snakemake --cores all all --config scale=smoke")


@contextmanager
def _loading() -> Iterator[None]:
    """Libraries make a million lasting objects, which the collector would search for a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _for_each(classes: int, values: list[str] | None, option: str) -> list[Any]:
    if values and len(values) not in (1, classes):
        raise InputError(
            f"--{option} was given {len(values)} times, and there are {classes} classes"
        )
    return values * (classes // len(values)) if values else [None] * classes


def _announce(out: Path) -> None:
    from c3nn.report.experiment import Experiment
    from c3nn.report.sentences import announcement

    print(*announcement(Experiment(out)), f"The report is {out / 'report.html'}", sep="\n")


def main() -> None:
    """Run a command; what the user can mend gets one line and no traceback."""
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"c3nn: {error}")
