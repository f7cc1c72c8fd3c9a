"""The `c3nn` command. Each command imports what it needs, so that `--help` answers at once."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from c3nn.errors import InputError

app = typer.Typer(
    help="Find which N-point correlations tell two sets of cosmological maps apart.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

MAPS = "a .npy, .npz, HDF5 or FITS file, a folder, a quoted glob or a map store"
EACH = "Give it once for both classes, or once for each."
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


@app.command()
def fit(
    first: Annotated[str, typer.Argument(help=f"One class's maps: {MAPS}.")],
    second: Annotated[str, typer.Argument(help="The other class's maps.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    size: Annotated[int, typer.Option(help="The widest filter's side in pixels, odd.")] = 31,
    order: Annotated[int, typer.Option(help="The highest order.")] = 4,
    filters: Annotated[
        int, typer.Option(help="Add the paper's analysis, with this many filters.")
    ] = 0,
    min_scale: Annotated[
        float | None,
        typer.Option(
            help="Remove all shorter waves: arcminutes, or pixels if the maps have no size."
        ),
    ] = None,
    padding: Annotated[str, typer.Option(help="zero, valid or periodic.")] = "zero",
    trials: Annotated[
        int,
        typer.Option(help="Add the paper's analysis, and tune its recipe in this many trials."),
    ] = 0,
    epochs: Annotated[int, typer.Option(help="The most passes over the training maps.")] = 100,
    batch_size: Annotated[int, typer.Option(help="Maps in each step of the paper's recipe.")] = 256,
    seed: Annotated[int, typer.Option(help="Seeds the split, the start and the tuning.")] = 0,
    name: Annotated[
        list[str] | None, typer.Option(help="A class's name in the report. Give it twice.")
    ] = None,
    groups: Annotated[
        list[str] | None,
        typer.Option(
            help="Which maps share a simulation: a file with a label for each map, or N for "
            f"consecutive runs of N. {EACH}"
        ),
    ] = None,
    key: Annotated[
        list[str] | None,
        typer.Option(help=f"The array, dataset or extension, where a file has several. {EACH}"),
    ] = None,
    mask: Mask = None,
    mask_key: MaskKey = None,
    pixel_arcmin: PixelArcmin = None,
    channels: Channels = None,
    ordering: Ordering = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace earlier results. Your own files stay.")
    ] = False,
) -> None:
    """Find which orders tell two classes of maps apart."""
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
    check_out(out, (first, second), overwrite)
    classes = [
        read_maps(
            path,
            name=_for_class(label, name, "--name"),
            key=_for_class(label, key, "--key"),
            groups=_for_class(label, groups, "--groups"),
            pixel_arcmin=pixel_arcmin,
            mask=mask,
            mask_key=mask_key,
            channels=channels,
            ordering=ordering,
        )
        for label, path in enumerate((first, second))
    ]

    from c3nn import analysis
    from c3nn.report.experiment import Experiment
    from c3nn.report.sentences import filter_finding, finding, repairs

    analysis.analyse(classes[0], classes[1], out, settings, overwrite=overwrite)
    print(finding(experiment := Experiment(out)))
    if settings.trainer:
        print(filter_finding(experiment))
    for repair in repairs(experiment.summary):
        print(repair)
    print(f"The report is {out / 'report.html'}")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A folder of results, or of a saved model.")],
    maps: Annotated[str, typer.Argument(help=f"The maps to classify: {MAPS}.")],
    key: Key = None,
    mask: Mask = None,
    mask_key: MaskKey = None,
    pixel_arcmin: PixelArcmin = None,
    channels: Channels = None,
    ordering: Ordering = None,
    extrapolate: Annotated[
        bool, typer.Option("--extrapolate", help="Answer for maps unlike the training maps too.")
    ] = False,
) -> None:
    """Print CSV with a row a map: its class, that class's probability, and how typical it is."""
    from c3nn.learn.csv_files import print_table
    from c3nn.learn.predictor import Predictor
    from c3nn.maps.readers import read_maps

    predictor = Predictor.load(model)
    mapset = read_maps(
        maps,
        key=key,
        pixel_arcmin=pixel_arcmin,
        mask=mask,
        mask_key=mask_key,
        channels=channels,
        ordering=ordering,
    )
    answers = predictor.answer(mapset.maps, mapset.label, mapset.pixel_arcmin)
    print_table(predictor.table(answers, extrapolate), sys.stdout)
    if answers.unlike.any():
        advice = "Do not trust" if extrapolate else "Pass --extrapolate to see"
        print(f"c3nn: {answers.complaint()}. {advice} their answers.", file=sys.stderr)


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Lay out the Snakemake workflow and its config in a folder."""
    from c3nn import project

    project.init(folder)
    print(f"Now run, in {folder}: snakemake --cores all all --config scale=smoke")


def _for_class(label: int, values: list[str] | None, option: str) -> str | None:
    if values and len(values) > 2:
        raise InputError(f"{option} was given {len(values)} times, and there are two classes")
    return values[label % len(values)] if values else None


def main() -> None:
    """Run a command; what the user can mend gets one line and no traceback."""
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"c3nn: {error}")
