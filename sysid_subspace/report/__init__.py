"""``write_report``: one self-contained HTML page about a model and a record."""

import base64
import io
from functools import partial
from importlib.resources import files
from typing import Any

from .._runtime import REPORT_PAGE, PathLike, replacing
from ..dynamics.analysis.description import Description
from ..dynamics.analysis.doubts import doubts
from ..dynamics.analysis.summary import across_range, numbers
from ..dynamics.model import Model, Section
from ..dynamics.validation import validate
from ..signals.data import Data, Records
from ..signals.spectra import frequency_response
from ..structure.wording import table_text


def write_report(
    model: Model,
    data: Records,
    path: PathLike,
    title: str = "Identified model",
    model_path: PathLike | None = None,
    held_out: bool | None = None,
    *,
    force: bool = False,
) -> None:
    """Write one self-contained page about a model, and how it does on a record.

    Parameters
    ----------
    model : any model
    data : Data, or a list of them
    path : str or path
    title : str
    model_path : str or path, optional
        Where the model was saved, for the lines of Python that load it.
    held_out : bool, optional
        Whether the model has not seen ``data``, if you wish the page to say so.
    force : bool
        Whether to replace a file that is no earlier report.
    """
    import jinja2

    scores = validate(model, data)
    seen = {
        True: "The model was not fitted to these samples.",
        False: "The model was fitted to these samples, so expect less on fresh ones.",
        None: "",
    }[held_out]
    held = (
        ""
        if scores.band is None
        else f"Its 95% band holds {scores.within_band:.0%} of the measurements."
    )
    free_run = " ".join([scores.heading(), seen, held, *scores.notes])
    columns = scores.scores()
    fits = [
        f"In free run it fits {name} to {fit:.1f}%; the best linear model reaches {linear:.1f}%."
        for name, fit, linear in zip(
            columns["output"], columns["fit %"], columns["linear fit %"], strict=True
        )
    ]
    code = [
        "import sysid_subspace as sid\n",
        *(
            ['# first, where the model was made: model.save("model.json")']
            if model_path is None
            else []
        ),
        f"model = sid.load({str(model_path or 'model.json')!r})",
        "plant = model.to_control()  # a python-control system",
        f"local = model.linearize(rho={model.coverage.typical_rho(model.system)})  # a StateSpace",
    ]
    typical = model.describe()
    sections = [
        Section("The record", draw=scores.data.plot),
        Section("Free run against the linear baseline", free_run, table_text(columns), scores.plot),
        *_static_curve(model),
        _responses(model, typical, model.matched(data)),
        Section("Residuals", scores.residual_verdict(), draw=scores.plot_residuals),
        *model.sections(data),
        Section("Use it in Python", fixed="\n".join(code)),
    ]
    template = files(__name__).joinpath("page.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=title,
        verdict=model.verdict(),
        summary=[" ".join(fits), *model.notes, *doubts(typical), *model.remarks()],
        numbers=numbers(typical),
        record=repr(scores.data),
        sections=[(section, section.draw and _picture(section)) for section in sections],
    )
    with replacing(path, None if force else REPORT_PAGE) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _static_curve(model: Model) -> list[Section]:
    try:
        curve = model.static_curve()
    except ValueError:
        return []
    return [
        Section("Static curve", "Where the model rests under a constant input.", draw=curve.plot)
    ]


def _responses(model: Model, typical: Description, records: list[Data]) -> Section:
    from ..dynamics.analysis.pictures import responses

    points = across_range(model)[0] or [typical]
    where = "across the record's range" if len(points) > 1 else "at a typical point"
    prose = f"The model linearised {where}, with 95% bands."
    try:
        measured = frequency_response(records)
        prose += (
            " The dots are the record's own response, where it is coherent. That is an average "
            "over the range, and feedback biases it."
        )
    except ValueError:
        measured = None
    return Section(
        "Step and frequency responses",
        prose,
        draw=partial(responses, None, points, measured),
    )


def _picture(section: Section) -> tuple[str, int]:
    """A section's plot as a base-64 PNG at twice the screen's resolution, and its width."""
    from ..plotting.panels import off_screen

    buffer = io.BytesIO()
    figure: Any = off_screen(section.draw)  # type: ignore[arg-type]
    figure.savefig(buffer, format="png", dpi=150)
    return base64.b64encode(buffer.getvalue()).decode(), round(85 * figure.get_figwidth())
