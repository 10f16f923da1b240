import numpy as np
from PIL import Image

from anc_lightning.auditing.contact_sheet import contact_sheet
from anc_lightning.data.phantom import draw_patient


def test_what_is_no_chest_leads_then_an_odd_chest_and_the_rest_are_sampled():
    drawn = [image for n in range(26) for image in draw_patient(0, n, 10, n % 2 == 0)[0]]
    pixels = np.stack([Image.fromarray(image).resize((96, 96)) for image in drawn])
    pixels[201] = np.arange(96)  # a grey ramp
    pixels[77] = np.roll(pixels[77], 12, axis=1) // 2
    sheet = contact_sheet(pixels, np.arange(260) // 10)
    rows = [one.row for one in sheet]
    assert (rows[:2], len(rows), len(set(rows))) == ([201, 77], 200, 200)
    assert [one.lungs.any() for one in sheet] == [False] + [True] * 199
