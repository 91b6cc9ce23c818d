"""Training the segmentation network, or fine-tuning it on your own masks. Needs the `training` extra."""
