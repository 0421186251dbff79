"""Other classes from a trained network, with no training: each sums the probabilities of those that it covers."""

from perception.config.run import Config
from perception_datasets import ClassSet, InputError, class_set


def class_groups(config: Config, classes: ClassSet) -> list[list[int]]:
    """`Network.groups` that give `classes`. What they leave uncovered makes one more group, which is labelled 255."""
    predicted = config.model.predicted_classes(class_set(config.classes))
    try:
        groups = predicted.groups(classes)
    except InputError as error:
        raise InputError(
            f"{error} Such classes follow only from a network of 19, such as the base, or need training."
        ) from None
    uncovered = sorted(set(range(len(predicted))).difference(*groups))
    return [*groups, uncovered] if uncovered else groups
