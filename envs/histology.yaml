# The rules that run the H&E encoder. conda picks PyTorch's GPU build on a machine with an NVIDIA driver.
# Versions are those of requirements.txt, unless marked as conda-forge's nearest.
channels: [conda-forge]
dependencies:
  - python=3.11
  - imagecodecs=2026.3.6
  - numpy=2.4.6
  - pandas=2.3.3
  - pillow=12.3.0  # nearest
  - pytorch=2.13.0
  - pyyaml=6.0.3  # nearest
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - tifffile=2026.3.3
  - timm=1.0.27
  - pip
  - pip:
      - opencv-python-headless==5.1.0.95
      - openslide-bin==4.0.1.2
      - openslide-python==1.4.7
      - pyarrow==27.0.0
      - pydantic==2.14.4
