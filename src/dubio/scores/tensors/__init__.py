"""The statistics in PyTorch, on the device that holds the maps. Imported only when a tensor is given."""
