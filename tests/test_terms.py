"""Which weights each loss reaches, and the values that tie terms together."""

import math
from dataclasses import replace

import pytest
import torch

from perception.config.load import load_config
from perception.config.run import Rates, Stage
from perception.data.batches import load_steps
from perception.data.streams import open_streams
from perception.models.adversaries import MonoDevsClassifier
from perception.models.style import moments
from perception.ranks import Ranks
from perception.training.build import build_accelerator, build_objective
from perception.training.hooks.inspection import Inspection
from perception.training.terms import coast
from perception.training.trainer import Hook, Trainer
from perception_datasets.classes import IGNORE
from perception_datasets.errors import InputError

TRUNK = {"encoder", "pyramid"}
THIRD = {"stills": {"name": "world", "world": {"frames": 3, "looks": ["fog"], "seed": 2}}, "size": [64, 64]}


class Bench:
    """A trainer for one stage of the tiny config, and one step's batches."""

    def __init__(self, tiny, weights, overrides=None, hooks=(), **stage):
        self.stage = Stage(10, weights, **stage)
        config, ranks = replace(load_config(tiny, overrides), stages={"only": self.stage}), Ranks()
        self.objective = build_objective(config, open_streams(config), ranks)
        self.trainer = Trainer(config, self.objective, build_accelerator(config, ranks), ranks, hooks)
        self.trainer.begin_stage("only")
        (self.batches,) = next(load_steps(self.objective.needs(self.stage), config, range(1), ranks))

    def backward(self, micro_batches=None):
        """The losses and metrics of step 4, as the log names them."""
        self.trainer.step = 4
        result = self.trainer.forward_backward(micro_batches or [self.batches])
        losses = {f"loss_{tag}": value for tag, value in result.losses.items()}
        return losses | {str(tag): value for tag, value in result.metrics.items()}

    def step(self):
        self.trainer.train_step(iter([[self.batches]]))

    def gradients(self, prefix):
        named = self.objective.named_parameters()
        return torch.cat([w.grad.flatten() for name, w in named if name.startswith(prefix) and w.grad is not None])

    def reached(self):
        moved = [name for name, w in self.objective.named_parameters() if w.grad is not None and w.grad.any()]
        return {name.split(".")[2 if name.startswith(("terms", "network.heads")) else 1] for name in moved}


@pytest.mark.parametrize(
    ("loss", "reached"),
    [
        ("source_labels", TRUNK | {"for_agnostic", "for_dusk", "for_fog"}),
        ("source_depth", TRUNK | {"depth"}),
        ("sfm", TRUNK | {"depth", "pose"}),
        ("confusion", {"encoder", "classifier"}),
        ("adversary", TRUNK | {"for_dusk", "for_fog", "discriminators"}),
        ("pseudo_labels", TRUNK | {"for_dusk", "for_fog"}),
        ("restyled_labels", TRUNK | {"for_dusk", "for_fog"}),
        ("consistency", TRUNK | {"for_dusk", "for_fog"}),
        ("distillation", TRUNK | {"for_agnostic"}),
    ],
)
def test_each_loss_runs_alone_and_reaches_only_its_own_weights(tiny, loss, reached):
    bench = Bench(tiny, {loss: 1})
    bench.backward()
    assert bench.reached() == reached


@pytest.mark.parametrize(
    ("loss", "head"), [("pseudo_labels", "for_dusk"), ("restyled_labels", "for_fog"), ("consistency", "for_fog")]
)
def test_a_restyled_image_goes_through_its_partners_head(tiny, loss, head):
    bench = Bench(tiny, {loss: 1})
    term, forward = bench.objective.terms["pseudo_labels"], coast.Coast.forward
    term.forward = lambda view: forward(term, view) if view.stream.domain == "dusk" else {}
    bench.backward()
    assert bench.reached() == TRUNK | {head}


def test_styles_come_from_the_partners_images_of_this_step(tiny):
    bench, seen = Bench(tiny, {"source_labels": 1, "consistency": 1}), []
    encoder = bench.objective.network.encoder
    encoder.register_forward_hook(lambda _, inputs, maps: seen.append(moments(maps[0].flatten(2))))
    bench.backward()
    _source, dusk_as_fog, dusk, fog_as_dusk, fog = seen
    torch.testing.assert_close(dusk_as_fog, fog[:2], atol=1e-3, rtol=0)
    torch.testing.assert_close(fog_as_dusk, dusk[[0, 1, 0]], atol=1e-3, rtol=0)


def test_terms_on_one_image_share_one_encoder_pass(tiny):
    weights = dict.fromkeys(["source_labels", "source_depth", "sfm", "confusion", "adversary"], 1)
    bench, passes = Bench(tiny, weights), []
    bench.objective.network.encoder.register_forward_hook(lambda *_: passes.append(1))
    bench.backward()
    assert len(passes) == 3


@pytest.mark.parametrize(("partners", "passes"), [("all", 9 + 3), ("sampled", 6)], ids=["3 are recomputed", "sampled"])
def test_sampled_partners_make_the_cost_linear(tiny, partners, passes):
    bench, seen = Bench(tiny, {"consistency": 1}, {"targets.mist": THIRD, "coast.partners": partners}), []
    bench.objective.network.encoder.register_forward_hook(lambda *_: seen.append(1))
    bench.backward()
    assert len(seen) == passes


def test_one_target_self_trains_without_restyling(tiny):
    weights = dict.fromkeys(coast.Coast.losses, 1)
    scalars = Bench(tiny, weights, {"use_targets": ["fog"]}).backward()
    assert {name for name in scalars if name.startswith("loss")} == {"loss_pseudo_labels/fog", "loss_distillation/fog"}
    assert scalars["rectification/fog"] == 1


def test_rectification_weighs_each_pixel(tiny, monkeypatch):
    def loss(trusted):
        monkeypatch.setattr(coast, "rectification", lambda gaps, gamma: trusted(gaps[0]).float())
        return Bench(tiny, {"pseudo_labels": 1}).backward()

    above, below, every = loss(lambda x: x > x.median()), loss(lambda x: x <= x.median()), loss(lambda x: x > -1)
    key = "loss_pseudo_labels/fog"
    assert above[key] + below[key] == pytest.approx(every[key])
    assert above[key] != pytest.approx(above["rectification/fog"] * every[key], rel=1e-3), "a batch-level scale"


def test_the_teacher_is_frozen_between_refreshes(tiny):
    bench, fresh = Bench(tiny, {"pseudo_labels": 1}, {"coast.refresh_every": 3}), []
    teacher, network = bench.objective.terms["pseudo_labels"].teacher, bench.objective.network
    for _ in range(5):
        before = network.head("fog")[-1].bias.clone()
        bench.step()
        fresh.append(torch.equal(teacher.head("fog")[-1].bias, before))
    assert fresh == [True, False, False, True, False] and not teacher.training


def test_the_adversary_weight_reaches_the_network_but_not_the_discriminators(tiny):
    weak, strong = Bench(tiny, {"adversary": 1}), Bench(tiny, {"adversary": 4})
    weak.backward(), strong.backward()
    torch.testing.assert_close(strong.gradients("network"), 4 * weak.gradients("network"))
    torch.testing.assert_close(strong.gradients("terms"), weak.gradients("terms"))


def test_the_reversal_ramps_up_and_works_against_the_classifier(tiny):
    bench = Bench(tiny, {"confusion": 1})
    term = bench.objective.terms["confusion"]
    assert [term.reversal(0), term.reversal(2)] == pytest.approx([0, 2 / (1 + math.exp(-2)) - 1])

    def loss():
        scalars = bench.backward()
        return (
            scalars["loss_confusion/world"] + (scalars["loss_confusion/dusk.video"] + scalars["loss_confusion/fog"]) / 2
        )

    before = loss()
    with torch.no_grad():
        for weight in bench.objective.network.encoder.parameters():
            weight -= 1e-3 * weight.grad
    assert loss() > before


def test_the_ramp_starts_with_the_first_stage_that_weighs_confusion(tiny):
    late = {"stages.warm_up.weights.confusion": 0, "stages.self_training": {"steps": 10, "weights": {"confusion": 1}}}
    config = load_config(tiny, late)
    term = build_objective(config, open_streams(config), Ranks()).terms["confusion"]
    assert [term.reversal(2), term.reversal(4)] == pytest.approx([0, math.tanh(1)])


def test_uneven_accumulation_gives_the_gradient_of_the_whole_batch(tiny):
    bench = Bench(tiny, {"source_depth": 1}, batch_norm="frozen")
    bench.backward()
    whole, ((stream, batch),) = bench.gradients("network"), bench.batches.items()
    bench.backward([{stream: {key: x[rows] for key, x in batch.items()}} for rows in ([0], [1, 2])])
    assert (bench.gradients("network") - whole).norm() < 1e-3 * whole.norm()


def test_the_equaliser_scales_sfm_to_the_source_loss(tiny):
    def run(weights, equalise):
        bench = Bench(tiny, weights, {"sfm.equalise": equalise, "sfm.align": False})
        return bench.backward(), bench.gradients("terms.sfm.pose")

    scalars, equalised = run({"source_depth": 2, "sfm": 1}, True)
    _, plain = run({"source_depth": 2, "sfm": 1}, False)
    omega = 2 * scalars["loss_source_depth/world"] / scalars["loss_sfm/dusk.video"]
    assert (equalised - omega * plain).norm() < 1e-3 * equalised.norm()
    torch.testing.assert_close(run({"sfm": 1}, True)[1], plain)


def test_a_batch_with_nothing_to_learn_from_costs_nothing(tiny):
    bench = Bench(tiny, {"source_labels": 1, "pseudo_labels": 1, "restyled_labels": 1, "consistency": 1})
    for batch in bench.batches.values():
        batch["labels"].fill_(IGNORE) if "labels" in batch else batch["strong_valid"].fill_(False)
    scalars = bench.backward()
    assert {value for name, value in scalars.items() if name.startswith(("loss", "gradient"))} == {0}


def test_the_pose_networks_batch_norm_trains_beside_a_frozen_one(tiny):
    bench = Bench(tiny, {"sfm": 1}, batch_norm="frozen")
    bench.step()
    assert bench.objective.terms["sfm"].pose.encoder.backbone.bn1.running_mean.any()


def test_the_papers_classifier_is_blind_to_what_a_whole_domain_shares():
    classifier, features = MonoDevsClassifier(4, (3, 5)), torch.rand(6, 4, 3, 5)
    torch.nn.init.constant_(classifier[0].weight, 0.1)  # the ReLU then passes everything
    torch.testing.assert_close(classifier(features + 5), classifier(features), atol=1e-3, rtol=0)
    assert classifier(features).std() > 0.01 and classifier(features[:1]).shape == (1,)


@pytest.mark.parametrize("policy", ["frozen", "batch"])
def test_frozen_batch_norm_stays_as_it_was(tiny, policy):
    bench = Bench(tiny, {"source_labels": 1, "confusion": 1}, batch_norm=policy)
    norm = bench.objective.network.encoder.backbone.bn1
    before = {key: value.clone() for key, value in norm.state_dict().items()}
    bench.step()
    assert {torch.equal(value, before[key]) for key, value in norm.state_dict().items()} == {policy == "frozen"}


@pytest.mark.parametrize(
    ("rate", "supervise", "heads"), [(0, None, set()), (1e-3, False, set()), (0, True, {"for_agnostic"})]
)
def test_a_stage_says_whether_the_source_teaches_the_agnostic_head(tiny, rate, supervise, heads):
    bench = Bench(tiny, {"source_labels": 1}, rates=Rates(agnostic_head=rate), supervise_agnostic_head=supervise)
    bench.backward()
    assert bench.reached() == TRUNK | {"for_dusk", "for_fog"} | heads


@pytest.mark.parametrize(
    ("weights", "overrides", "message"),
    [
        ({"smf": 1}, {}, "the losses are source_labels"),
        ({"sfm": 1}, {"use_targets": ["fog"]}, "needs a target with `video`"),
        ({"consistency": 1}, {"use_targets": ["fog"]}, "needs two targets"),
        ({"source_labels": 1}, {"model.head": "none"}, "segmentation heads"),
        ({"source_labels": 1}, {"source_labels.class_weights": {"car": 2}}, "the classes are flat"),
    ],
)
def test_a_weight_that_cannot_act_is_refused(tiny, weights, overrides, message):
    with pytest.raises(InputError, match=message):
        Bench(tiny, weights, overrides)


def test_recomputing_restyled_passes_changes_neither_gradients_nor_batch_norm(tiny, monkeypatch):
    settings = {"targets.mist": THIRD, "coast.partners": "all", "model.head": "aspp", "model.pyramid.kind": "none"}
    settings |= {"model.depth": None}  # ASPP has dropout, which must be replayed

    def step():
        bench = Bench(tiny, dict.fromkeys(coast.Coast.losses, 1), settings, hooks=[Inspection(every=1)])
        assert "pull_consistency/fog" in bench.backward()
        means = [x for name, x in bench.objective.network.named_buffers() if "running" in name]
        return bench.gradients("network"), torch.cat(means)

    lean = step()
    monkeypatch.setattr(coast, "recomputed", lambda _network, forward, *arguments: forward(*arguments))
    torch.testing.assert_close(lean, step())


def test_the_teacher_alone_sees_the_zoomed_image(tiny):
    bench, sizes = Bench(tiny, {"pseudo_labels": 1}, {"use_targets": ["fog"], "coast.teacher_zoom": 1.5}), []
    for network in (bench.objective.network, bench.objective.terms["pseudo_labels"].teacher):
        network.encoder.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].shape[-1]))
    bench.backward()
    assert sizes == [96, 64]


def test_the_equaliser_finds_the_source_loss_whatever_the_order_of_the_batches(tiny):
    bench = Bench(tiny, {"source_depth": 2, "sfm": 1})
    bench.backward()
    expected = bench.gradients("network")
    bench.backward([dict(reversed(bench.batches.items()))])
    assert torch.equal(bench.gradients("network"), expected)


def test_video_has_a_batch_of_its_own(tiny):
    dusk = {"stills": THIRD["stills"], "batch": 2, "video_batch": 3}
    bench = Bench(tiny, {"sfm": 1, "pseudo_labels": 1}, {"targets.dusk": dusk, "use_targets": ["dusk"]})
    assert {stream.name: len(batch["image"]) for stream, batch in bench.batches.items()} == {"dusk": 2, "dusk.video": 3}


@pytest.mark.parametrize("maps", ["softmax", "entropy"])
def test_discriminators_see_probabilities_or_entropy_maps(tiny, maps):
    bench, seen = Bench(tiny, {"adversary": 1}, {"adversary.maps": maps}), []
    for head in bench.objective.network.heads.values():  # every pixel gets the probabilities 0.4, 0.1, ...
        head[-1].weight.data.zero_()
        head[-1].bias.data = torch.tensor([0.4] + [0.1] * 6).log()
    bench.objective.terms["adversary"].discriminators[0].register_forward_pre_hook(lambda _, x: seen.append(x[0]))
    bench.backward()
    expected = 0.4 if maps == "softmax" else -0.4 * math.log(0.4) / math.log(7)
    assert len(seen) == 3 and all(torch.allclose(x[:, 0], torch.tensor(expected)) for x in seen)


def test_without_a_ramp_the_reversal_is_whole_from_the_start(tiny):
    ramped, flat = (Bench(tiny, {"confusion": 1}, {"confusion.ramp": ramp}) for ramp in (1, None))
    ramped.backward(), flat.backward()
    assert flat.objective.terms["confusion"].reversal(0) == 1
    torch.testing.assert_close(ramped.gradients("network"), math.tanh(0.2) * flat.gradients("network"))


def test_clipping_limits_the_networks_step_and_not_the_terms(tiny):
    def moved(clip_norm):
        settings = {"optimiser": "sgd", "rates": Rates(1, 1), "weight_decay": 0, "clip_norm": clip_norm}
        bench = Bench(tiny, {"source_labels": 1, "confusion": 1}, **settings)
        before = [weight.clone() for weight in bench.objective.network.parameters()]
        bench.step()
        changes = [new - old for new, old in zip(bench.objective.network.parameters(), before, strict=True)]
        return torch.nn.utils.get_total_norm(changes).item(), bench.gradients("terms")

    (free, terms), (clipped, clipped_terms) = moved(None), moved(0.01)
    assert free > 0.1 and clipped == pytest.approx(0.01, rel=1e-2) and torch.equal(terms, clipped_terms)
    assert moved(10 * free)[0] == free


def test_hooks_are_called_in_order_and_may_skip_the_update(tiny):
    calls = []

    class Recorder(Hook):
        def before_forward(self, step):
            calls.append("forward")

        def before_backward(self, view):
            calls.append((view.stream.name, *view.weighted_losses))

        def before_update(self, trainer, result):
            result.is_skipped = True

        def after_step(self, trainer, result):
            calls.append((trainer.step, *map(str, result.losses)))

    bench = Bench(tiny, {"source_depth": 1}, hooks=[Recorder()])
    before = [weight.clone() for weight in bench.objective.parameters()]
    bench.step()
    assert calls == ["forward", ("world", "source_depth"), (1, "source_depth/world")]
    assert all(map(torch.equal, before, bench.objective.parameters()))
