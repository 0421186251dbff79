"""Depth from points that were triangulated in a target's own video."""

import math

from perception.config.run import Config
from perception.config.terms import PointsConfig
from perception.data.batches import Need
from perception.data.streams import Stream
from perception.geometry.warping import resize
from perception.losses.depth import depth_error, overshoot
from perception.models.network import Network
from perception.training.terms.base import Loss, Term
from perception.training.view import Mask, Step, View


class Points(Term):
    """L1 on log depth at the finest scale, and more for what is put too far."""

    losses = ("points",)
    requires = "a target with `video`, and a depth decoder"

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__(config, network, streams)
        self.settings: PointsConfig = config.points
        self.known: dict[Stream, Mask] = {}

    def takes(self, stream: Stream, network: Network) -> bool:
        return bool(stream.geometry)

    def needs(self, stream: Stream) -> set[Need]:
        return {"camera"}

    def prepare(self, step: Step) -> None:
        self.known = {stream: step.mask(step.batches[stream]["points"] > 0) for stream in self.streams}

    def forward(self, view: View) -> dict[str, Loss]:
        points, known = view.batch["points"], self.known[view.stream]
        depth = resize(view.depths[0].log(), points.shape[-2:]).exp()
        error = depth_error(depth, points, math.inf, in_log=True)
        error = error + self.settings.too_far * overshoot(depth, points, math.inf)
        view.show("points", "depth", points[:, 0])
        return {"points": Loss(view.partial_mean(error, known), self.share(view.stream))}
