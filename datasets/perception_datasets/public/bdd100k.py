"""BDD100K (Yu et al.): the 10,000 images that have semantic labels."""

from perception_datasets.public.layout import LayoutReader


class Bdd100k(LayoutReader):
    title = "BDD100K (10K Images and Semantic Segmentation)"
    url = "https://bdd-data.berkeley.edu/"
    wrapper = "bdd100k"
    splits = ("train", "val", "test")
    unlabelled = "test"
    ids = "bdd100k"
    image_folders = "images/10k/{split}"
    file_names = {"labels": "labels/sem_seg/masks/{split}/{name}.png"}
