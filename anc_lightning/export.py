"""Write a trained model as a folder that stands alone, with a model card."""

import argparse

from anc_lightning.base.errors import short_errors
from anc_lightning.base.files import user_path, write_text
from anc_lightning.base.model_options import CHOICES, add_model_options
from anc_lightning.base.outputs import EXPORT, Output, refuse_study


def _export(given: argparse.Namespace, output: Output) -> None:
    from anc_lightning.inference import exports
    from anc_lightning.inference.ensemble import Ensemble
    from anc_lightning.inference.studies import Wanted, choose_fits, read_study_model
    from anc_lightning.reporting.model_card import model_card
    from anc_lightning.study.store import Study

    study, wanted = Study(given.study), Wanted(*(vars(given)[key] for key in CHOICES))
    saved = read_study_model(study, wanted)
    # Loaded, so that nothing damaged is handed on.
    model = Ensemble(saved, given.trust, "cpu", edited=given.edited)
    with output.writing() as folder:
        exports.write_export(saved, folder)
        card = model_card(study, choose_fits(study, wanted)[0], saved, given.onnx)
        write_text(folder / exports.CARD, card)
        if given.onnx:
            from anc_lightning.inference.onnx_file import write_onnx

            write_onnx(model, folder / exports.ONNX)
    print(*(f"Note: {note}\n" for note in saved.notes), end="", sep="")
    print(f"Exported {saved.description.method}. Read {given.out / exports.CARD}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="anc export", description=__doc__)
    parser.add_argument(
        "study", metavar="STUDY", type=user_path, help="the folder that train wrote"
    )
    parser.add_argument("--onnx", action="store_true", help="also a network for ONNX Runtime")
    add_model_options(parser)
    given = parser.parse_args()
    with short_errors():
        refuse_study(given.out)
        output = Output(given.out, EXPORT, given.overwrite)
        output.check()
        _export(given, output)


if __name__ == "__main__":
    main()
