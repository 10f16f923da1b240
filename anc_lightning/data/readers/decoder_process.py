"""The script that `decompression` runs: frames come in, and pixels and complaints go out."""

import faulthandler
import os
import pickle
import sys
import tempfile
import warnings
from contextlib import suppress

_PATIENCE = 300  # seconds for a frame, after which the decoder is taken to hang


def main() -> None:
    sys.modules["dl"] = None  # type: ignore[assignment]  # GDCM would import a user's `dl`
    import gdcm  # noqa: F401  # or a missing decoder would pass for damage
    from pydicom.encaps import encapsulate
    from pydicom.pixels.decoders.base import get_decoder

    with suppress(ImportError):  # an abort should leave no core file in the user's folder
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    with os.fdopen(os.dup(1), "wb") as answers, tempfile.TemporaryFile(buffering=0) as printed:
        for descriptor in (1, 2):
            os.dup2(printed.fileno(), descriptor)
        answers.write(b"\n")  # ready
        while True:
            answers.flush()
            syntax, stream, options = pickle.load(sys.stdin.buffer)
            printed.truncate(printed.seek(0))
            faulthandler.dump_traceback_later(_PATIENCE, exit=True)
            pixels = None
            with suppress(Exception):  # decoders raise many types on damaged files
                decoder = get_decoder(syntax)
                pixels, _ = decoder.as_array(encapsulate([stream]), **options)
            faulthandler.cancel_dump_traceback_later()
            printed.seek(0)
            pickle.dump((pixels, printed.read().decode(errors="replace")), answers, 5)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        main()
