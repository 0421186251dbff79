"""Self-supervised depth from a target's video."""

import torch
from kornia.geometry import inverse_transformation
from torch import Tensor

from perception.config.run import Config
from perception.config.terms import SfmConfig
from perception.data.batches import Batch, Need
from perception.data.streams import Stream
from perception.geometry.alignment import align
from perception.geometry.warping import Reprojection, pose_matrix, resize, true_float32
from perception.losses.photometric import sfm_loss, without_scale_gradient
from perception.models.network import Network
from perception.models.pose import METRES, RADIANS, PoseNetwork
from perception.training.terms.base import Loss, Term
from perception.training.view import Step, View


class Sfm(Term):
    """Monodepth2's photometric loss. Poses come from the video's reconstruction, or else from a pose network."""

    losses = ("sfm",)
    requires = "a target with `video`, and a depth decoder"

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__(config, network, streams)
        self.settings: SfmConfig = config.sfm
        if not all(stream.geometry for stream in self.streams):
            self.pose = PoseNetwork(config.sfm.pose_encoder, config.sfm.pose_weights, config.sfm.pose_shrink)

    def takes(self, stream: Stream, network: Network) -> bool:
        return stream.is_video and network.depth is not None

    def needs(self, stream: Stream) -> set[Need]:
        return {"neighbours", "camera"}

    def forward(self, view: View) -> dict[str, Loss]:
        image, camera, depths = view.batch["image"], view.batch["camera"], view.depths
        is_reconstructed = bool(view.stream.geometry)
        poses = view.batch["poses"].transpose(0, 1).flatten(0, 1) if is_reconstructed else self._predicted(view.batch)
        frame, *neighbours = (x.contiguous() for x in view.batch["clean"].unbind(1))
        visible = view.batch["visible"][:, None] if "visible" in view.batch else None
        losses = {}
        with true_float32(image.device):
            depth = resize(depths[0].detach(), frame.shape[-2:])
            if self.settings.align and not is_reconstructed:
                twice = [torch.cat([x, x]) for x in (frame, depth, camera, visible) if x is not None]
                aligned = align(twice[0], torch.cat(neighbours), twice[1], twice[2], poses, *twice[3:])
                error = (poses - aligned)[:, :3].abs()
                rotation, translation = view.partial_mean(error[..., :3]), view.partial_mean(error[..., 3])
                losses["pose"] = Loss(rotation * (METRES / RADIANS) + translation)
                poses = aligned
                # The poses were fitted in this depth's scale, so video has nothing to say about that scale.
                depths = [without_scale_gradient(scale, visible) for scale in depths]
            own = sfm_loss(depths, frame, neighbours, list(poses.chunk(2)), camera, self.settings.smoothness, visible)
            loss = view.partial_mean(own)
            view.log("metres_per_frame", view.partial_mean(poses[:, :3, 3].norm(dim=1)))
            if view.step.inspect:
                reprojection = Reprojection(poses[len(frame) :], camera, *frame.shape[-2:])
                view.show("next_warped", "image", reprojection.warp(neighbours[1], depth)[0])
        return losses | {"sfm": Loss(loss, self.share(view.stream) * self._equaliser(view.step, loss))}

    def _predicted(self, batch: Batch) -> Tensor:
        """The poses to the frames before, and then to those after, (2 B, 4, 4)."""
        image, (before, after) = batch["image"], batch["neighbours"].unbind(1)
        motion = self.pose(torch.cat([before, image]), torch.cat([image, after]))  # always forwards in time
        with true_float32(image.device):
            arriving, leaving = pose_matrix(motion).chunk(2)
            return torch.cat([inverse_transformation(arriving), leaving])

    def _equaliser(self, step: Step, loss: Tensor) -> Tensor | float:
        """MonoDEVSNet's omega: this step's source depth loss over the SfM loss; 1 without the former."""
        supervised = [value for tag, value in step.own_losses.items() if tag.name == "source_depth"]
        if not (self.settings.equalise and supervised):
            return 1.0
        source, sfm = step.ranks.mean([torch.stack(supervised).mean(), loss.detach()])
        return step.stage.weights["source_depth"] * source / sfm.clamp(min=1e-4)
