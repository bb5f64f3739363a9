"""The studies that `gazelab init --template` writes: each folder, with its lists and images."""
