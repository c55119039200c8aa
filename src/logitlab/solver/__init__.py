"""The objective and its exact minimum. It knows no config and no Lightning."""
