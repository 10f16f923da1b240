"""What Zhang, Zhang and Zhu (2021) report. Nothing here was measured by this project."""

import pandas as pd

from anc_lightning.evaluation.scores import MAIN
from anc_lightning.reporting.table import HEADINGS, Table

CITATION = "Zhang, Zhang and Zhu (CMES, 2021, doi:10.32604/cmes.2021.015807)"
PROTOCOL = {"runs": 10, "folds": 10, "size": 256, "epochs": 542, "crop": 200}

_FIGURES = {
    "ANC on D1": "96.49±1.18,96.15±1.56,96.18±1.50,96.32±1.06,"
    "96.33±1.05,92.65±2.11,96.33±1.05,99.51",
    "ANC on D2": "95.88±1.28,96.13±1.16,96.12±1.15,96.00±1.03,"
    "95.99±1.04,92.01±2.07,96.00±1.04,99.11",
    "ANC-NA on D1": ",,,,,86.37±1.92,,",
    "ANC-NA on D2": ",,,,,84.54±1.93,,",
}


def papers_table() -> Table:
    header = ["The paper's", *(HEADINGS[name] for name in MAIN)]
    rows = [[name, *cells.replace("±", " ± ").split(",")] for name, cells in _FIGURES.items()]
    caption = (
        f"From {CITATION}, in percent, as mean ± SD of 10 runs of 10 folds. D1 has 296 images and "
        "D2 has 640. Both are private, so these figures were not reproduced, and cannot be "
        "compared with those measured here. An empty cell is not quoted."
    )
    values = pd.DataFrame(rows, columns=["the_papers_figures_on_private_data", *MAIN])
    title = "The paper's own figures, on its private data"
    return Table("paper", "P", title, header, rows, caption, values)
