"""`swapcli verify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from swapcli.cli import console, options
from swapcli.errors import SwapError, explain

_CREDENTIALS = {"valid": "signed Content Credentials", "invalid": "Content Credentials broken by a later change"}


def verify(
    files: Annotated[list[Path], Argument(metavar="FILE...")],
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Say whether each file is labelled as synthetic. Exits with 0 only if all are."""
    console.set_up(quiet, as_json)
    from swapcli.media.label import verify as read_label

    found: list[dict[str, object]] = []
    for path in files:
        try:
            label = read_label(path)
        except (SwapError, OSError) as error:
            console.show_error(explain(error, path))
            found.append({"file": path, "synthetic": False, "error": explain(error, path)})
            continue
        evidence = ", ".join(filter(None, ("metadata tag" * label.tagged, _CREDENTIALS.get(label.credentials))))
        verdict = "labelled as synthetic" if label.synthetic else "no label, which does not show that it is real"
        console.say(f"{path}: {verdict}" + (f" ({evidence})" if evidence else ""))
        found.append({"file": path, "synthetic": label.synthetic, **vars(label)})
    if as_json:
        console.show_json(found)
    raise SystemExit(0 if all(entry["synthetic"] for entry in found) else 1)
