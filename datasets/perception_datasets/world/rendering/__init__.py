"""From a street to pixels: visibility, light and the camera's response."""
