import math

import pytest
import timm
import torch
from safetensors.torch import save_file

from perception.config.model import DepthConfig, EncoderConfig, ModelConfig, PyramidConfig
from perception.models.adversaries import DomainClassifier, scale_gradient
from perception.models.atrous import AtrousConv
from perception.models.encoder import Encoder
from perception.models.heads import AsppHead
from perception.models.network import Network
from perception.models.style import moments, restyle
from perception_datasets import class_set
from perception_datasets.errors import InputError

FAMILIES = ["resnet18", "hrnet_w18_small", "convnext_atto", "mobilenetv3_small_100", "vit_small_patch14_dinov2"]


def camera(focal):
    return torch.tensor([[[focal, 0, 30.0], [0, focal, 20], [0, 0, 1]]])


def network(name="test_resnet", options=None, fuse=False, **model):
    model = {"pyramid": PyramidConfig(width=16)} | model
    return Network(
        ModelConfig(EncoderConfig(name, "random", options or {}, fuse=fuse), **model), class_set("7"), ["train"]
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_trains_on_one_image_of_an_odd_size_and_swaps_styles(name):
    model, image = network(name), torch.rand(1, 3, 70, 101)
    levels = model.pyramid(model.encoder(image))
    logits, depths = model.segment(levels, "train"), model.depth(levels, camera(100), (70, 101))
    (logits.mean() + sum(depth.mean() for depth in depths)).backward()
    assert logits.shape == (1, 7, 18, 26)
    assert [depth.shape[-2:] for depth in depths] == [(36, 52), (18, 26), (9, 13), (5, 7)]
    assert next(w for w in model.encoder.parameters() if w.ndim == 4).grad.abs().sum() > 0

    encoder = model.encoder.eval()
    own, foreign = encoder.style(image), encoder.style(0.3 * torch.rand(1, 3, 64, 64))
    plain = encoder(image)[-1]
    assert len(own) == 3
    assert (encoder(image, own)[-1] - plain).norm() < 1e-3 * plain.norm()
    assert (encoder(image, foreign)[-1] - plain).norm() > 1e-2 * plain.norm()
    assert torch.equal(encoder(image)[-1], plain), "a hook outlived its call"


def test_restyling_takes_the_moments_of_the_other_image_but_sends_it_no_gradient():
    content, other = torch.randn(2, 4, 50, requires_grad=True), (3 * torch.randn(2, 4, 30) + 1).requires_grad_()
    swapped = restyle(content, moments(other))
    swapped.pow(3).sum().backward()
    torch.testing.assert_close(moments(swapped), moments(other), atol=1e-3, rtol=0)
    assert other.grad is None and content.grad.abs().sum() > 0


def test_depth_is_in_proportion_to_the_focal_length():
    model, image = network().eval(), torch.rand(1, 3, 64, 64)
    near, far = (model(image, camera(focal))["depth"] for focal in (100.0, 300.0))
    torch.testing.assert_close(far, 3 * near)


def test_a_pixel_keeps_its_camera_cues_when_the_image_is_cropped():
    decoder, cropped = network().depth, camera(100) - torch.tensor([[0, 0, 16], [0, 0, 8], [0, 0, 0]])
    whole = decoder._cues(camera(100), (64, 96), torch.zeros(1, 1, 16, 24))
    torch.testing.assert_close(decoder._cues(cropped, (40, 48), torch.zeros(1, 1, 10, 12)), whole[..., 2:12, 4:16])
    assert whole[0, 2, 5, 0].item() == pytest.approx(4 * (21.5 - 20) / 370)


@pytest.mark.parametrize(("spacing", "middle"), [("log", math.sqrt(0.3 * 240)), ("inverse", 2 / (1 / 0.3 + 1 / 240))])
def test_the_sigmoid_spans_the_limits(spacing, middle):
    decoder = network(depth=DepthConfig(spacing=spacing)).depth
    assert decoder._canonical(torch.tensor([1, 0.5, 0])).tolist() == pytest.approx([0.3, middle, 240], rel=1e-5)


def test_the_papers_parts_have_the_papers_sizes():
    devs = network("hrnet_w18", {"feature_location": ""}, True, pyramid=PyramidConfig("monodevs", 256), head="none")
    levels = devs.pyramid(maps := devs.encoder(torch.rand(1, 3, 64, 128)))
    assert maps[-1].shape[1:] == (270, 16, 32)
    assert [x.shape[1:3] for x in levels] == [(64, 32), (256, 16), (256, 8), (512, 4), (512, 2)]
    assert sum(weight.numel() for weight in AsppHead(2048, 7).parameters()) == pytest.approx(22.6e6, rel=0.01)


def test_reversal_turns_the_encoders_gradient_but_not_the_classifiers():
    classifier, features = DomainClassifier(4), torch.randn(2, 4, 5, 5, requires_grad=True)
    inputs = [features, classifier.local[0].weight]
    plain = torch.autograd.grad(classifier(features).sum(), inputs)
    turned = torch.autograd.grad(classifier(scale_gradient(features, -0.5)).sum(), inputs)
    torch.testing.assert_close(turned, (-0.5 * plain[0], plain[1]))


@pytest.mark.parametrize("name", ["test_resnet", "mobilenetv3_small_050", "test_vit"])
def test_local_weights_load_with_or_without_a_classifier(name, tmp_path):
    for classes in (0, 13):
        state = timm.create_model(name, num_classes=classes).state_dict()
        save_file(state, tmp_path / "weights.safetensors")
        loaded = Encoder(EncoderConfig(name, str(tmp_path / "weights.safetensors"))).backbone.state_dict()
        assert all(torch.equal(value, state[key.removeprefix("model.")]) for key, value in loaded.items())


@pytest.mark.parametrize("fault", ["renamed", "missing", "extra", "not weights", "absent"])
def test_weights_that_do_not_match_are_refused(fault, tmp_path):
    state, path = timm.create_model("test_resnet").state_dict(), tmp_path / "weights.pth"
    faulty = {
        "renamed": {f"backbone.{key}": value for key, value in state.items()},
        "missing": {key: value for key, value in state.items() if not key.startswith("layer4")},
        "extra": state | {"layer4.7.conv1.weight": torch.zeros(1)},
    }
    if fault in faulty:
        torch.save(faulty[fault], path)
    elif fault == "not weights":
        path.write_text("<html>")
    with pytest.raises(InputError, match=r"weights\.pth"):
        Encoder(EncoderConfig("test_resnet", str(path)))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (EncoderConfig("resnet81"), "no model called"),
        (EncoderConfig("test_vit", "random", {"dynamic_img_size": False}), "cannot encode"),
        (EncoderConfig("test_vit", "random", {"output_stride": 8}), "cannot build"),
        (EncoderConfig("test_resnet", "random", style_sites=["stem"]), "cannot be style sites"),
        (EncoderConfig("test_resnet", "random", trained_blocks=2), "plain transformers"),
    ],
)
def test_an_encoder_that_cannot_work_is_refused_when_built(config, message):
    with pytest.raises(InputError, match=message):
        Encoder(config)


def test_only_the_last_blocks_of_a_transformer_train():
    encoder = Encoder(EncoderConfig("test_vit", "random", trained_blocks=2))
    trained = {name.split(".")[3] for name, weight in encoder.named_parameters() if weight.requires_grad}
    assert trained == {"4", "5"}


@pytest.mark.parametrize("rate", [1, 6, 7, 12, 15])
def test_skipping_padded_taps_changes_neither_values_nor_gradients(rate):
    conv, x = AtrousConv(4, 5, rate), torch.randn(2, 4, 7, 15, requires_grad=True)
    fast, plain = conv(x), torch.nn.Conv2d.forward(conv, x)
    inputs, downstream = [x, conv.weight, conv.bias], torch.randn_like(plain)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, inputs, downstream) for y in (fast, plain)), atol=1e-4, rtol=1e-4
    )
