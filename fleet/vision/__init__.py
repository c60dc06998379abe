"""Finding things in pixels: text, images and likeness."""
