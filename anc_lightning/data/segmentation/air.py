"""The aerated lung: air within the body that is not airway, bowel or sinus."""

from typing import NamedTuple

import numpy as np

from anc_lightning.data.segmentation import shapes
from anc_lightning.data.segmentation.shapes import Field, Mask, Piece

# Densities, from air at 0 to soft tissue at 1.
AERATED = 0.6  # about -400 Hounsfield units
_CLEAR = 0.3
_GAS = 0.06

_AIRWAY = 0.025  # the most of the body that the trachea takes up


class Body(NamedTuple):
    """The convex outline of the trunk."""

    mask: Mask
    area: int
    left: int
    top: int
    width: int
    height: int

    def place(self, piece: Piece) -> tuple[float, float]:
        """From -1 to 1, rightwards and towards the back."""
        return (
            2 * (piece.x - self.left) / self.width - 1,
            2 * (piece.y - self.top) / self.height - 1,
        )


def find_body(density: Field) -> Body | None:
    # Opening removes blankets, lettering and the thin shell of a bed.
    parts = shapes.pieces(shapes.opened(density > AERATED, 3), 0.004 * density.size)
    if not parts:
        return None
    trunk = parts[0].mask
    mask = shapes.hull(trunk)
    # Where the frame cuts the lungs, it also cuts the chest wall into parts.
    _, top, _, height = shapes.box(trunk)
    if height == len(trunk) or shapes.area(shapes.filled(trunk)) < 0.9 * shapes.area(mask):
        walls = [part for part in parts if not _is_bed(part, top + height)]
        mask = shapes.hull(shapes.union(walls, density))
        mask = shapes.hull(mask | _lung_beyond(density, mask))
    return Body(mask, shapes.area(mask), *shapes.box(mask))


def _lung_beyond(density: Field, outline: Mask) -> Mask:
    """Air that runs out of the outline, with vessels on both sides: the frame cut its wall off."""
    found = []
    # Blank corners are exactly 0.
    for piece in shapes.pieces((density < _CLEAR) & (density != 0), 0.08 * density.size, 2):
        dots = shapes.filled(piece.mask) & ~piece.mask & (density > _CLEAR)
        if all(len(shapes.pieces(dots & part, 2, 3)) == 3 for part in (outline, ~outline)):
            found.append(piece)
    return shapes.union(found, density)


def _is_bed(part: Piece, back: int) -> bool:
    _, top, width, height = shapes.box(part.mask)
    return top >= back and width > 2 * height


def airways(density: Field, body: Body) -> Mask:
    """The trachea and main bronchi, whose thin walls show only among the darkest greys."""
    clear = shapes.opened((density < _CLEAR) & body.mask, 1)
    found = [
        piece
        for piece in shapes.pieces(clear, 0.0005 * body.area)
        if _is_airway(piece, body)
        and body.place(piece)[1] > -0.7  # further forward, it is the tip of a lung
        and np.median(density[piece.mask]) < 2 * _GAS
    ]
    return shapes.dilated(shapes.union(found, density), 2)


def _is_airway(piece: Piece, body: Body) -> bool:
    x, y = body.place(piece)
    reach = 0.17 * min(1, 1.4 * body.height / body.width)  # shoulders do not widen it
    most = _AIRWAY if abs(x) < 0.7 * reach else _AIRWAY / 3  # a bronchus, and not an apex
    return abs(x) < reach and y < 0.25 and piece.area < most * body.area


def aerated_lung(density: Field, body: Body) -> Mask | None:
    """The lung that holds air, or None if the air does not lie as lungs do."""
    edge = shapes.rim(body.mask)
    found = [
        piece
        for piece in shapes.pieces((density < AERATED) & body.mask, 0.0005 * body.area)
        if not _is_airway(piece, body) and _is_inside(piece, density, edge, body)
    ]
    found = [piece for piece in found if not _is_mattress(piece, found[0], body)]
    found = _without_strays(_without_gas(found, density, body), body)
    return shapes.union(found, density) if _lie_as_lungs(found, density, body) else None


def _is_inside(piece: Piece, density: Field, edge: Mask, body: Body) -> bool:
    """Enclosed, or a lung cut by the frame; not a hollow of the skin or the gap above the bed."""
    behind = np.flatnonzero(piece.mask[:, body.left + body.width // 2]) - body.top
    if behind.size and behind[0] > 0.75 * body.height and body.place(piece)[1] > 0.6:
        return False  # lungs do not cross behind the spine
    opening = shapes.area(piece.mask & edge)
    if not opening:
        return True
    is_shallow = piece.area < min(opening**2 / 14, 0.4 * body.area)
    if is_shallow or piece.area < 0.04 * body.area or abs(body.place(piece)[1]) > 0.65:
        return False
    beyond = shapes.area(shapes.joined_to(piece.mask, density < AERATED)) - piece.area
    within = density[shapes.eroded(piece.mask, 3)]
    return beyond < piece.area or bool(within.size and within.std() > 0.05)  # it has vessels


def _is_mattress(piece: Piece, largest: Piece, body: Body) -> bool:
    """A flat pocket at the very back, behind all of a full lung."""
    _, top, width, height = shapes.box(piece.mask)
    _, lung_top, _, lung_height = shapes.box(largest.mask)
    is_behind = top > lung_top + lung_height and largest.area > 0.1 * body.area
    return is_behind and width > 1.5 * height and body.place(piece)[1] > 0.65


def _without_gas(found: list[Piece], density: Field, body: Body) -> list[Piece]:
    """Bowel gas lies in front of the lungs' bases. It is darker than they, or far from the ribs."""

    def may_be_gas(piece: Piece) -> bool:
        return body.place(piece)[1] < -0.1 and piece.area < 0.08 * body.area

    bases = [piece for piece in found if not may_be_gas(piece)]
    front = shapes.box(shapes.union(bases, density))[1] if bases else density.shape[0]

    def is_gas(piece: Piece) -> bool:
        x, y = body.place(piece)
        is_central = abs(x) < 0.3 or np.hypot(x, y) < 0.65
        return may_be_gas(piece) and piece.y < front and (is_central or _is_black(piece, density))

    # Side by side, the largest two are the apices, which may lie well forward.
    if len(found) > 1 and all(map(may_be_gas, found[:2])) and _are_apices(found[0], found[1], body):
        return found
    return [piece for piece in found if not is_gas(piece)]


def _are_apices(first: Piece, second: Piece, body: Body) -> bool:
    (x, y), (other_x, other_y) = body.place(first), body.place(second)
    return abs(x + other_x) < 0.2 and abs(y - other_y) < 0.15 and abs(x) < 0.45 and y > -0.35


def _is_black(piece: Piece, density: Field) -> bool:
    return bool(np.percentile(density[piece.mask], 20) < _GAS)


def _without_strays(found: list[Piece], body: Body) -> list[Piece]:
    """Drop lettering, and air under the skin: small pieces that lie outside the ribs."""
    large = [piece for piece in found if piece.area > min(0.2 * found[0].area, 0.02 * body.area)]
    allowed = shapes.dilated(shapes.hull(shapes.union(large, body.mask)), 0.03 * body.width)
    if sum(piece.area for piece in found) < 0.3 * body.area:  # a base has slivers all round
        allowed |= shapes.depth(body.mask) > 0.045 * body.width
    return [piece for piece in found if shapes.area(piece.mask & allowed) > piece.area / 2]


def _lie_as_lungs(found: list[Piece], density: Field, body: Body) -> bool:
    total = sum(piece.area for piece in found)
    if total < 0.004 * body.area or sum(piece.area for piece in found[:3]) < 0.6 * total:
        return False
    columns = shapes.union(found, density).sum(axis=0)
    middle = columns[body.left + body.width // 3 : body.left + 2 * body.width // 3 + 1]
    if middle.min() > 0.6 * columns.max():  # no mediastinum
        return False
    if total > 0.12 * body.area:
        return True
    # So little air is an apex or a base only in a trunk, which is wider than a head.
    if body.width < 0.95 * body.height and body.area < 0.9 * density.size:
        return False
    # Loops of bowel are black, and seldom lie on both sides of the spine.
    behind = [piece for piece in found[:4] if body.place(piece)[1] > -0.35]
    across = [body.place(piece)[0] for piece in behind if piece.area > 0.1 * total]
    is_pair = any(-0.6 < x < -0.1 for x in across) and any(0.1 < x < 0.6 for x in across)
    return is_pair or any(p.area > 0.3 * total and _is_grey(p, density, body) for p in behind)


def is_a_pair(lungs: Mask, body: Body) -> bool:
    """Two lungs that mirror each other within a wall: evidence enough where greys give none."""
    half = body.width // 2
    both = shapes.filled(lungs)[:, body.left : body.left + 2 * half]
    left, right = both[:, :half], both[:, half:][:, ::-1]
    mirrored = 2 * shapes.area(left & right) / max(1, shapes.area(both))
    edge = shapes.rim(body.mask)
    is_walled = shapes.area(lungs & edge) < 0.05 * shapes.area(edge)
    in_two = sum(piece.area for piece in shapes.pieces(lungs, most=2)) / shapes.area(lungs)
    return mirrored > 0.45 and is_walled and in_two > 0.75


def _is_grey(piece: Piece, density: Field, body: Body) -> bool:
    """A small bubble of gas is blurred to grey, so a small piece must be the greyer."""
    if piece.area > 0.015 * body.area:
        return not _is_black(piece, density)
    return bool(np.percentile(density[piece.mask], 10) > 2 * _GAS)
