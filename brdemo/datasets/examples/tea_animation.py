"""Animation of the steps of making tea. Each has its own motion, so that optical flow alone can tell them apart."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from brdemo.datasets.examples import tea_props as props
from brdemo.datasets.examples.canvas import Canvas, Point, mix_colours, rotate, sample_arc
from brdemo.datasets.examples.tea_props import Palette
from brdemo.segments import Segment
from brdemo.video.frames import ImageArray

WATER, TEA_BAG, SUGAR = "pouring water", "dipping a tea bag", "adding sugar cubes"
MILK, STIR = "pouring milk", "stirring with a spoon"
CUP_RIM_Y = 192
ENTRY_SECONDS = 0.45
"""The time that a hand takes to enter the frame, and to leave it."""


@dataclass(frozen=True)
class StepState:
    """What a step needs to draw one frame. The origin of `canvas` is the centre of the cup's rim."""

    canvas: Canvas
    palette: Palette
    seconds: float
    """The time since the step began."""
    duration: float
    surface: Point
    """The centre of the liquid's surface."""
    liquid_colour: str

    @property
    def retraction(self) -> float:
        """1 while the hand is outside the frame, easing to 0 while it works."""
        return max(0, 1 - min(self.seconds, self.duration - self.seconds) / ENTRY_SECONDS) ** 2

    def oscillate(self, period: float, phase: float = 0) -> float:
        """Return a sine wave of `period` seconds, which starts at `phase` cycles."""
        return math.sin(2 * math.pi * (self.seconds / period + phase))


def _draw_water_step(state: StepState) -> None:
    """A kettle comes from the left, and rocks as it pours."""
    centre = -150 - 96j + 7j * state.oscillate(1.7) - 330 * state.retraction
    degrees = (30 + 6 * state.oscillate(1.3)) * (1 - state.retraction)
    if state.retraction < 0.02:
        spout = centre + rotate(props.KETTLE_SPOUT, degrees)
        props.draw_stream(state.canvas, props.WATER, spout, state.surface - 6, 8, state.seconds)
    props.draw_kettle(state.canvas.transform(centre, degrees), state.palette.kettle)
    props.draw_hand(state.canvas.transform(centre + rotate(-86 - 8j, degrees), 172, 0.9).flip_y(), state.palette)


def _draw_tea_bag_step(state: StepState) -> None:
    """A tea bag bobs up and down on its string."""
    grip = -112j + 36j * state.oscillate(1.25, 0.4) - 260j * state.retraction
    knot = grip + rotate(82j, 4 * state.oscillate(1.9))
    state.canvas.draw_line("#8d7b5c", [grip, knot], 1.6)
    props.draw_tea_bag(state.canvas.transform(knot, 6 * state.oscillate(1.9), 1.15))
    state.canvas.transform(grip, 14).draw_box("#e2b13c", -24 - 4j, 2 + 20j, 3)
    props.draw_hand(state.canvas.transform(grip, -28), state.palette)


def _draw_sugar_step(state: StepState) -> None:
    """A hand carries cubes in an arc from a bowl to the cup, and drops them."""
    bowl = -182 + 66j - 240 * state.retraction
    props.draw_sugar_bowl(state.canvas.transform(bowl))
    phase = (state.seconds / state.duration * round(state.duration / 1.6)) % 1
    travel = (1 - math.cos(2 * math.pi * phase)) / 2
    start, release = bowl - 48j, -6 - 74j
    grip = start + (release - start) * travel - 46j * math.sin(math.pi * travel)
    cube = grip + 12j if phase < 0.5 else release + 12j + 1500j * (phase - 0.5) ** 2
    if cube.imag < state.surface.imag or phase < 0.5:
        props.draw_sugar_cube(state.canvas.transform(cube, 200 * max(0, phase - 0.5), 1.2))
    props.draw_hand(state.canvas.transform(grip, -140, 0.9).flip_y(), state.palette)


def _draw_milk_step(state: StepState) -> None:
    """A carton comes from the right, and is raised and lowered as it pours."""
    centre = 112 - 98j + 14j * state.oscillate(2.1) + 330 * state.retraction
    degrees = (-68 + 7 * state.oscillate(1.05)) * (1 - state.retraction)
    if state.retraction < 0.02:
        spout = centre + rotate(props.CARTON_SPOUT, degrees)
        props.draw_stream(state.canvas, props.MILK, spout, state.surface + 8, 10, state.seconds)
    props.draw_milk_carton(state.canvas.transform(centre, degrees))
    props.draw_hand(state.canvas.transform(centre + rotate(52j, degrees), 8), state.palette)


def _draw_stir_step(state: StepState) -> None:
    """A spoon circles in the cup."""
    if state.retraction < 0.1:
        for radius, phase in ((42, 0), (26, 170)):
            start = phase + 450 * state.seconds
            swirl = sample_arc(state.surface, radius, radius / 7, start, start + 200)
            state.canvas.draw_line(mix_colours(state.liquid_colour, props.WHITE, 0.7), swirl, 2)
    grip = 20 - 88j + 20 * state.oscillate(0.8) + 6j * state.oscillate(0.8, 0.25) - 300j * state.retraction
    props.draw_spoon(state.canvas.transform(grip, 9 - 3 * state.oscillate(0.8)), 146)
    props.draw_hand(state.canvas.transform(grip, -18), state.palette)


STEP_RENDERERS: dict[str, Callable[[StepState], None]] = {
    WATER: _draw_water_step,
    TEA_BAG: _draw_tea_bag_step,
    SUGAR: _draw_sugar_step,
    MILK: _draw_milk_step,
    STIR: _draw_stir_step,
}


def render_frames(
    segments: Sequence[Segment], times: Sequence[float], palette: Palette, cup_x: float
) -> Iterator[ImageArray]:
    """Yield the frame at each of `times`, in a recording of the steps `segments` with the cup at `cup_x`."""
    background = Canvas.create(props.WIDTH, props.HEIGHT)
    props.draw_kitchen(background, palette)
    background = background.transform(complex(cup_x, CUP_RIM_Y))
    props.draw_cup_back(background)
    for time in times:
        canvas = background.copy()
        progress = dict.fromkeys(STEP_RENDERERS, 0.0)
        progress |= {s.label: min(1, max(0, (time - s.start) / (s.end - s.start))) for s in segments}
        surface_y = 54 - 26 * progress[WATER] - 8 * progress[MILK]
        colour = mix_colours("#b5def3", "#ecc165", min(1, 4 * progress[TEA_BAG]))
        colour = mix_colours(colour, "#ad5316", progress[TEA_BAG])
        colour = mix_colours(colour, "#d9a877", 0.6 * progress[MILK] + 0.4 * progress[STIR])
        if progress[WATER] == 1:
            props.draw_steam(canvas, time)
        props.draw_liquid(canvas, colour, surface_y)
        for segment in segments:
            if segment.start <= time < segment.end:
                duration = segment.end - segment.start
                state = StepState(canvas, palette, time - segment.start, duration, surface_y * 1j, colour)
                STEP_RENDERERS[segment.label](state)
        props.draw_cup_front(canvas)
        yield canvas.to_image()
