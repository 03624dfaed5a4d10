"""How an episode's light and surfaces differ from those of its preset."""

from dataclasses import dataclass

from robotrial.worlds.blocks.workcell import Vector


@dataclass(frozen=True)
class Look:
    """What the axes of light, colour and texture have changed. The defaults change nothing."""

    light_gain: Vector = (1.0, 1.0, 1.0)
    """The factors of the red, green and blue of all light."""
    light_tilt: Vector = (0.0, 0.0)
    """How far the main light has moved around what it shines on, to the right and upwards, in degrees."""
    color_share: float = 0.0
    """The share of the way from their own colours that the surfaces go, to the following ones."""
    table_color: Vector = (0.0, 0.0, 0.0)
    floor_color: Vector = (0.0, 0.0, 0.0)
    wall_color: Vector = (0.0, 0.0, 0.0)
    textures: tuple[str, ...] = ()
    """The textures of the table, the floor and the walls. The surfaces beyond its end keep their own."""

    @property
    def colors(self) -> tuple[Vector, Vector, Vector]:
        """The colours that the table, the floor and the walls go to."""
        return self.table_color, self.floor_color, self.wall_color


PLAIN = Look()
