# The interpreter of `./dev python`, with PyTorch. PyPI's build would bring 5 GB of CUDA along.
name: braze-python
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.13.0
  - torchvision=0.28.0=cpu*
