"""GTA5, or Playing for Data (Richter et al.)."""

from perception_datasets.public.layout import LayoutReader


class Gta5(LayoutReader):
    """Some label maps differ in size from their image, which `sample` evens out."""

    title = "GTA5 (the ten archives of images and the ten of labels)"
    url = "https://download.visinf.tu-darmstadt.de/data/from_games/"
    splits = ("train",)
    ids = "gta5"
    image_folders = "images"
    file_names = {"labels": "labels/{name}.png"}
