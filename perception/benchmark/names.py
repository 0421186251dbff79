"""What the commands list, apart from the work, so that `--help` does not import PyTorch."""

from perception.config.load import preset_names

MANY_TARGETS = {f"coast_{partners}_{n}": (n, partners) for partners in ("sampled", "all") for n in (2, 4, 8)}
BENCHMARK_NAMES = [
    *("sfm_step", "sfm_step_default", "sfm_loss", "coast_step_aspp", "coast_step"),
    *("joint_inference", "indexing", "pack_loading", *MANY_TARGETS),
]


def distinct_presets() -> list[str]:
    """Less those that need a user's footage, or only cut another preset short."""
    return [name for name in preset_names() if not name.startswith(("footage", "base-")) and "-source-only" not in name]
