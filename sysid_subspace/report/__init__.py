"""``write_report``: one self-contained HTML page about a model and a record."""

import base64
import io
from importlib.resources import files
from typing import Any

from .._runtime import REPORT_PAGE, PathLike, replacing
from ..dynamics.model import Model, Section
from ..dynamics.validation import validate
from ..signals.data import Records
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
    """Write the verdict, the model, and its free run and residuals on ``data`` as one page.

    ``model_path`` is where the model was saved, for the lines of Python that load it.
    ``held_out`` says whether the model has not seen ``data``, if you wish the page to say so.
    A file at ``path`` is replaced only if it is an earlier report, or with ``force``.
    """
    import jinja2

    scores = validate(model, data)
    seen = {
        True: "The model was not fitted to these samples.",
        False: "The model was fitted to these samples, so expect less on fresh ones.",
        None: "",
    }[held_out]
    free_run = " ".join([scores.heading(), seen, *scores.notes])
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
    sections = [
        *model.sections(data),
        Section("Free run against the linear baseline", free_run, table_text(columns), scores.plot),
        Section("Residuals", scores.residual_verdict(), draw=scores.plot_residuals),
        Section("Use it in Python", fixed="\n".join(code)),
    ]
    template = files(__name__).joinpath("page.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=title,
        verdict=model.verdict(),
        summary=[" ".join(fits), *model.notes],
        record=repr(scores.data),
        sections=[(section, section.draw and _picture(section)) for section in sections],
    )
    with replacing(path, None if force else REPORT_PAGE) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _picture(section: Section) -> tuple[str, int]:
    """A section's plot as a base-64 PNG at twice the screen's resolution, and its width."""
    from ..plotting.panels import off_screen

    buffer = io.BytesIO()
    figure: Any = off_screen(section.draw)  # type: ignore[arg-type]
    figure.savefig(buffer, format="png", dpi=150)
    return base64.b64encode(buffer.getvalue()).decode(), round(85 * figure.get_figwidth())
