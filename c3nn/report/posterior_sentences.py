"""What each order adds to the parameters, in plain sentences."""

from typing import Any

from c3nn.report.experiment import Summary
from c3nn.report.ladder_sentences import resolution_caveat, where
from c3nn.report.phrases import listed, order_name, with_interval


def posterior_finding(summary: Summary) -> str:
    """Which orders tighten which parameters, by how much, and whether the intervals hold."""
    orders, names = summary["orders"], [*summary["parameters"]]
    if not (adding := [entry for entry in orders if entry["adds"]]):
        return (
            f"The ladder is not shown to constrain {listed(names)}, up to order {len(orders)}: on "
            f"{summary['groups']['test']} groups, no order beats the one below beyond chance."
        )
    said = []
    for entry in adding:
        name, place = order_name(entry["order"]).capitalize(), where(summary, entry)
        if entry is adding[0]:
            said.append(f"{name} is the first to constrain the parameters{place}.")
            said.append(f"From one map it measures {_errors(entry, adding[:1])}.")
        else:
            said.append(f"{name} {_tightens(summary, entry)}{place}.")
    if len(adding) < len(orders):
        said.append(f"No other order up to {len(orders)} adds enough to show in these maps.")
    if len(adding) > 1:
        said.append(f"All orders together measure {_errors(orders[-1], adding)}.")
    held = [[own[level] for own in orders[-1]["coverage"].values()] for level in ("68", "95")]
    shares = [" to ".join(dict.fromkeys(f"{each:.0%}" for each in (min(h), max(h)))) for h in held]
    said.append(f"The 68% and 95% intervals hold the truth for {listed(shares)} of held-out maps.")
    return " ".join(said + resolution_caveat(adding))


def coverage_cautions(summary: Summary) -> list[str]:
    """A warning for intervals that miss the truth far more often than they say."""
    if "parameters" not in summary:
        return []
    margin = 0.02 + 2.5 * (0.95 * 0.05 / summary["groups"]["test"]) ** 0.5
    tests = {"one map": summary["orders"][-1], "combined maps": summary["ladder"].get("combined")}
    return [
        f"From {maps}, the 95% interval of {name} holds the truth only {own['95']:.0%} of the "
        "time. Do not trust it: more simulations would help."
        for maps, test in tests.items()
        if test
        for name, own in test["coverage"].items()
        if own["95"] < 0.95 - margin
    ]


def _errors(entry: dict[str, Any], steps: list[dict[str, Any]]) -> str:
    """The `entry`'s widths, but for those that none of the `steps` took below the prior's."""
    measured = [
        f"{name} to ±{width:#.2g}"
        for name, width in entry["width"].items()
        if any(step["tightening_interval"][name][0] > 0 for step in steps)
    ]
    return listed(measured) if measured else "no one parameter clearly better than the prior"


def _tightens(summary: Summary, entry: dict[str, Any]) -> str:
    trusted, bounds = summary["independent"], entry["tightening_interval"]
    parts = [
        f"{name} by {with_interval(share, bounds[name] if trusted else None, '%')}"
        for name, share in entry["tightening"].items()
        if bounds[name][0] > 0
    ]
    verb = "tightens" if trusted else "appears to tighten"
    return (
        f"{verb} {listed(parts) if parts else 'the joint posterior, but no one parameter clearly'}"
    )
