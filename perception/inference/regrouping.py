"""Other classes from a trained network, with no training: each sums the probabilities of those that it covers."""

from perception.config.run import Config
from perception_datasets import ClassSet, InputError, class_set


def class_groups(config: Config, classes: ClassSet) -> list[list[int]] | None:
    """`Network.groups` that give `classes`. What they leave uncovered makes one more group, which is labelled 255."""
    predicted = class_set(config.model.head_classes or config.classes)
    if classes.names == predicted.names:
        return None
    if not set(predicted.names) <= set(class_set("19").names):
        raise InputError(
            f"A run trained on the class set {predicted.name!r} cannot give the classes of {classes.name!r}. "
            "Other classes follow only from a network of 19, such as the base."
        )
    groups = predicted.groups(classes)
    uncovered = sorted(set(range(len(predicted))).difference(*groups))
    return [*groups, uncovered] if uncovered else groups
