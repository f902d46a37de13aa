import io

import numpy as np
import pytest
import torch
from PIL import Image

from helpers.kit.controls import slider, step_slider
from helpers.kit.explorer import Explorer
from helpers.kit.picture import Picture


class Dot(Picture):
    def __init__(self):
        super().__init__("A dot on a tile.")
        self.tile = self.moving(self.axes[0].imshow([[0.0]], vmin=0, vmax=1, alpha=0.5))
        self.dot = self.moving(self.axes[0].plot([], [], "o")[0])

    def show(self, x):
        self.dot.set_data([x / 3], [0])
        self.tile.set_data([[x]])


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)))


def test_frame_holds_nothing_of_earlier_frames():
    moved, fresh = Dot(), Dot()
    control = slider("x", 0.0, 1.0, 0.0)
    explorer = Explorer(moved, moved.show, {"x": control})
    first = pixels(explorer.image.value)
    control.value = 1.0
    fresh.show(1.0)
    assert np.array_equal(pixels(explorer.image.value), pixels(fresh.png()))
    assert not np.array_equal(pixels(explorer.image.value), first)


def test_error_is_shown_as_text_raised_and_then_cleared():
    picture = Dot()

    def update(x):
        if x == 1:
            raise ValueError("<b>bad</b>")
        picture.show(x)

    explorer = Explorer(picture, update, {"x": slider("x", 0, 2, 0)})
    with pytest.raises(ValueError, match="bad"):
        explorer.controls["x"].value = 1
    assert "&lt;b&gt;bad" in explorer.error.value
    explorer.controls["x"].value = 2
    assert not explorer.error.value


def test_frames_share_their_noise_and_leave_the_notebooks_alone():
    draws, before = [], torch.get_rng_state()
    explorer = Explorer(Dot(), lambda x: draws.append(torch.rand(())), {"x": slider("x", 0, 2, 0)})
    explorer.controls["x"].value = 1
    assert draws[0] == draws[1]
    assert torch.equal(before, torch.get_rng_state())


def test_play_button_moves_the_slider():
    picture = Dot()
    explorer = Explorer(picture, picture.show, {"x": step_slider("x", [0.0, 0.5, 1.0])}, play="x")
    _, button = explorer.view.children[0].children[0].children
    button.value = button.max
    assert picture.tile.get_array()[0, 0] == 1.0
