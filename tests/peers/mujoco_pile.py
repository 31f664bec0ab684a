"""`pile` in MuJoCo. The one argument is the number of layers, of 100 cubes each."""

import math
import sys

import mujoco

from report import GRAVITY, Clock, finish

STEPS_A_SECOND = 240
SECONDS = 5
PITCH = 0.36


def cube(number: int) -> str:
    layer, row, column = number // 100, number // 10 % 10, number % 10
    # Every other layer is shifted, or the cubes would land as towers.
    x, y = (PITCH * (place - 4.75 + 0.5 * (layer % 2)) for place in (column, row))
    turn = f"{math.cos(number)} {math.sin(2 * number)} {math.cos(3 * number)} {math.sin(5 * number)}"
    return f'<body pos="{x} {y} {0.5 + PITCH * layer}" quat="{turn}"><freejoint/><geom/></body>'


def describe(layers: int) -> str:
    sides = [(f"{-2 * x} {-2 * y} 0", f"{x} {y} 0") for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))]
    planes = (f'<geom type="plane" size="0 0 1" pos="{at}" zaxis="{up}"/>' for at, up in [("0 0 0", "0 0 1"), *sides])
    return f"""<mujoco>
        <size memory="2G"/>
        <option timestep="{1 / STEPS_A_SECOND}" gravity="0 0 {-GRAVITY}" solver="CG" iterations="10" jacobian="sparse"/>
        <default><geom type="box" size="0.1 0.1 0.1" density="500" friction="0.5"/></default>
        <worldbody>{"".join(planes)}{"".join(map(cube, range(100 * layers)))}</worldbody>
    </mujoco>"""


def run(layers: int) -> None:
    model = mujoco.MjModel.from_xml_string(describe(layers))
    state, clock = mujoco.MjData(model), Clock()
    for _ in range(SECONDS * STEPS_A_SECOND):
        with clock.step():
            mujoco.mj_step(model, state)
    if any(warning.number for warning in state.warning):
        sys.exit("MuJoCo warned of trouble, so its time does not count")
    finish(f"MuJoCo {mujoco.__version__}", clock, {f"overlap@{SECONDS}": -float(state.contact.dist.min(initial=0))})


if __name__ == "__main__":
    run(int(sys.argv[1]))
