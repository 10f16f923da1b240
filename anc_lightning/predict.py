"""Apply a trained model to new scans. With labels or masks, also say how well it does."""

import argparse
from typing import Any

from anc_lightning.base.errors import UserError, short_errors
from anc_lightning.base.files import user_path, write_text
from anc_lightning.base.model_options import CHOICES, add_model_options
from anc_lightning.base.outputs import RESULTS, Output, refuse_study


def _pair(text: str) -> tuple[str, str]:
    key, _, value = text.rpartition("=")
    if not key:
        raise argparse.ArgumentTypeError(f"{text} is not of the form A=B")
    return key, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="anc predict", description=__doc__)
    add = parser.add_argument
    add("model", metavar="MODEL", type=user_path, help="a study, or an exported model")
    add("inputs", metavar="INPUT", type=user_path, nargs="+", help="files, folders, zips or tables")
    add("--device", default="auto", choices=["auto", "cpu", "cuda", "mps"])
    add_model_options(parser)

    add = parser.add_argument_group("heatmaps").add_argument
    add("--heatmaps", action="store_true", help="draw Grad-CAM on each image")
    add("--attention", action="store_true", help="and ANC's spatial attention beside it")
    add("--layer", help="the layer that Grad-CAM explains")
    add("--masks", metavar="DIR", type=user_path, help="lesion masks, named like the inputs")

    add = parser.add_argument_group("reading the inputs").add_argument
    pairs: dict[str, Any] = {"action": "extend", "nargs": "+", "type": _pair, "default": []}
    add("--classes", metavar="THEIRS=OURS", help="map labels; THEIRS= leaves one unscored", **pairs)
    add("--no-labels", action="store_true", help="ignore any labels")
    add("--table", type=user_path, help="a table of a folder's files or patients")
    add("--columns", metavar="ROLE=HEADING", help="such as label=PCR", **pairs)
    add("--patient-pattern", metavar="REGEX", help="as dataset.patient_pattern")
    add("--series", help="as dataset.series (default: the model's rule)")
    add("--slices", help="of each series or volume, or all (default: the model's rule)")
    add("--other-patients", action="store_true", help="ids that match the study's are other people")
    return parser


def _output(given: argparse.Namespace) -> Output:
    out = given.out.resolve()
    for path in given.inputs:
        if path.is_dir() and out.is_relative_to(path.resolve()):
            raise UserError(
                f"--out {given.out} lies inside the input {path}, where its files would later "
                "be read as scans. Name a folder outside it."
            )
    if out == given.model.resolve():
        raise UserError(f"--out {given.out} is the model's own folder. Name another folder.")
    refuse_study(given.out)
    inputs = [*given.inputs, *filter(None, [given.table, given.masks])]
    output = Output(given.out, RESULTS, given.overwrite, inputs)
    output.check()
    return output


def _predict(given: argparse.Namespace, output: Output) -> None:
    from anc_lightning.base.progress import counting
    from anc_lightning.data.scans import refuse_unreadable
    from anc_lightning.inference.inputs import Reading
    from anc_lightning.inference.model import Model, read_model
    from anc_lightning.inference.prediction import Drawing
    from anc_lightning.inference.studies import Wanted
    from anc_lightning.reporting.external import External

    reading = Reading(
        classes=dict(given.classes),
        labels=not given.no_labels,
        columns=dict(given.columns),
        **{
            key: vars(given)[key]
            for key in ("table", "series", "slices", "masks", "other_patients", "patient_pattern")
        },
    )
    saved = read_model(given.model, Wanted(*(vars(given)[key] for key in CHOICES)))
    model = Model(saved, given.trust, given.device, given.layer, given.edited)
    draws = given.heatmaps or given.attention
    if draws or given.masks or given.layer:
        print(f"Heatmaps: {model.networks.gradcam}")
    if given.attention:
        print(f"Attention: {', '.join(model.networks.attention_names)}")
    if model.description.network:
        model.networks.tune_process()

    with output.writing() as folder, counting("slices") as progress:
        drawing = Drawing(folder, given.attention) if draws else None
        results = External(model, model.apply(given.inputs, reading, drawing, progress))
        output.inputs += results.outcome.files  # a table may name files anywhere
        for name, text in results.files().items():
            write_text(folder / name, text)
    print(results.text(), f"\nResults: {given.out}", sep="\n")
    refuse_unreadable(results.outcome.unreadable)


def main() -> None:
    given = _parser().parse_intermixed_args()
    with short_errors():
        _predict(given, _output(given))


if __name__ == "__main__":
    main()
