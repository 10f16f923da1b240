"""From aerated lung to the whole lung: add ground glass, vessels and consolidation."""

import numpy as np

from anc_lightning.data.segmentation import shapes
from anc_lightning.data.segmentation.air import AERATED, Body
from anc_lightning.data.segmentation.shapes import Field, Mask

# Densities, from air at 0 to soft tissue at 1.
_HAZE = 0.4  # lung is diseased where its local mean is above this
_PLEURA = 0.65
_GLASS = 0.85
_NEARLY_SOLID = 0.93
_SOLID = 1.0

# Shares of the body's width.
_VESSEL = 0.02
_BAY = 0.1
_WALL = 0.05
_RIB_RADIUS = 0.11

# Of the root of the lungs' area: a thin base is hazy from blur alone, and must grow less.
_GROWTH = 0.08


def whole_lungs(density: Field, body: Body, air: Mask, blur: float) -> Mask:
    """`blur` is the width of a sharp edge, in pixels."""
    seen = air | _ground_glass(density, body, air)
    by_the_ribs = shapes.depth(shapes.hull(seen)) < _WALL * body.width
    middle = _midline(air, body)
    lungs = np.zeros_like(air)
    for side, lung in zip((-1, 1), _sides(seen, middle), strict=True):
        if lung.any():
            lung = _with_vessels(lung, density, body)
            lungs |= lung | _dents(lung, side, body, by_the_ribs)

    # Healthy lung has a sharp edge, and is cut close. Diseased lung fades into the wall.
    inner = shapes.eroded(lungs, blur)
    hazy = shapes.mean_nearby(density * inner, 9) > _HAZE * shapes.mean_nearby(inner, 9) + 1e-3
    lungs = inner | (lungs & (hazy | (density < _PLEURA)))
    wall = by_the_ribs | _by_the_spine(lungs, middle, body)
    room = (density < _SOLID) & ~air & wall & shapes.dilated(shapes.hull(lungs), 6)
    steps = round(_GROWTH * shapes.area(lungs) ** 0.5)
    return (lungs | _grown(lungs & hazy, room, wall, steps)) & body.mask


def _ground_glass(density: Field, body: Body, air: Mask) -> Mask:
    """What adjoins the air and is less dense than the fat of this chest's wall."""
    cavity = shapes.hull(air)
    wall = density[shapes.eroded(body.mask, 2) & ~cavity & (density > AERATED)]
    fat = np.percentile(wall[::3], 15) if wall.size else AERATED
    glass = (density < min(_GLASS, fat - 0.05)) & shapes.eroded(body.mask, 3)
    glass &= shapes.dilated(cavity, 0.03 * body.width)
    return shapes.joined_to(air, shapes.opened(glass, 1))


def _midline(air: Mask, body: Body) -> int:
    """The column between the lungs: one with little air, near the middle of the body."""
    away = abs(np.arange(air.shape[1]) - body.left - body.width / 2)
    return int((air.sum(axis=0) + away + air.shape[0] * (away > 0.2 * body.width)).argmin())


def _sides(lungs: Mask, middle: int) -> tuple[Mask, Mask]:
    """Each lung alone, so that closing its gaps cannot take in the heart."""
    left = np.zeros_like(lungs)
    left[:, :middle] = lungs[:, :middle]
    # One lung may reach past the midline. Only a piece that holds both is cut there.
    for piece in shapes.pieces(lungs):
        share = shapes.area(piece.mask[:, :middle]) / piece.area
        if not 0.1 < share < 0.9:
            left[piece.mask] = share > 0.5
    return left, lungs & ~left


def _with_vessels(lung: Mask, density: Field, body: Body) -> Mask:
    """Close gaps and fill holes, but not the dome of the diaphragm, which is large and solid."""
    # A wide bay is lung too if it is not quite solid.
    bays = shapes.closed(lung, _BAY * body.width) & ~lung & (density < _NEARLY_SOLID)
    lung = shapes.closed(lung | shapes.opened(bays, 2), _VESSEL * body.width)
    whole = shapes.filled(lung)
    holes = shapes.pieces(whole & ~lung, 0.02 * body.area)
    return whole & ~shapes.union(
        [h for h in holes if np.median(density[h.mask]) > _NEARLY_SOLID], lung
    )


def _dents(lung: Mask, side: int, body: Body, by_the_ribs: Mask) -> Mask:
    """The ribs make a lung convex, so a dent that faces them is consolidation."""
    corners = shapes.corners(lung)
    hull = shapes.hull(lung)
    dents = shapes.opened(hull & ~lung, 1)
    is_crescent = shapes.area(lung) < 0.45 * shapes.area(hull)
    found = np.zeros_like(lung)
    along = np.linspace(0, 1, 12)
    for start, end in zip(corners, np.roll(corners, -1), strict=True):
        length, middle = abs(end - start), (start + end) / 2
        if length < _WALL * body.width or not by_the_ribs[int(middle.imag), int(middle.real)]:
            continue
        outward = -1j * (end - start) / length
        if side * outward.real + 0.5 * outward.imag < -0.1:  # it faces the heart
            continue
        # The wall curves on beyond the straight line across the dent.
        rise = min(length**2 / (8 * _RIB_RADIUS * body.width), 0.2 * length) * outward
        arc = shapes.polygon(start + along * (end - start) + 4 * along * (1 - along) * rise, lung)
        # A deep dent may run on into the hollow for the heart.
        inward = -0.7 * length * outward
        reach = shapes.polygon(np.array([start, end, end + inward, start + inward]), lung)
        dent = shapes.joined_to(shapes.dilated(arc, 1), dents & reach)
        if is_crescent and shapes.area(dent) > 0.6 * shapes.area(reach):
            continue  # a gap in a thin base, with the liver behind it
        if 0.7 * length < shapes.area(dent) < 0.6 * shapes.area(lung):
            found |= shapes.dilated(dent, 1) | arc
    return found


def _by_the_spine(lungs: Mask, middle: int, body: Body) -> Mask:
    _, top, _, height = shapes.box(lungs)
    rows, columns = np.ogrid[: lungs.shape[0], : lungs.shape[1]]
    return (abs(columns - middle) < 0.2 * body.width) & (rows > top + height / 2)


def _grown(disease: Mask, room: Mask, wall: Mask, steps: int) -> Mask:
    """Spread disease towards the wall, until muscle or bone stops it."""
    grown = disease
    for _ in range(steps):
        grown = grown | (shapes.dilated(grown, 1) & room)
    return shapes.closed(grown, 2) | (shapes.dilated(disease, 2) & wall)
