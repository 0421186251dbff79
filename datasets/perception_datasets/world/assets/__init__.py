"""The things in a street, as textured meshes."""
